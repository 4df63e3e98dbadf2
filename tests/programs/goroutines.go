// Goroutines that only a signal can preempt, a garbage collection, and a recovered fault.
package main

import (
	"fmt"
	"runtime"
	"sync/atomic"
)

func main() {
	var stop int32
	sums := make(chan int)
	for worker := 0; worker < 4; worker++ {
		go func(seed int) {
			for atomic.LoadInt32(&stop) == 0 {
			}
			table := map[int][]int{}
			for i := 0; i < 5000; i++ {
				table[i%97] = append(table[i%97], i*seed)
			}
			sums <- table[5][40]
		}(worker)
	}
	runtime.GC()
	atomic.StoreInt32(&stop, 1)
	fmt.Println(<-sums + <-sums + <-sums + <-sums)

	defer func() { fmt.Println(recover()) }()
	var nowhere *int
	*nowhere = 1
}
