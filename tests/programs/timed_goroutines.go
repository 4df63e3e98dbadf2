// Goroutines call handle(), which moves their stacks and lets them change threads. One call panics,
// and one call is slow.
package main

import (
	"fmt"
	"runtime"
	"sync"
	"time"
)

//go:noinline
func grow(depth int) int {
	var room [256]byte
	if depth == 0 {
		runtime.Gosched()
		return 0
	}
	return grow(depth-1) + int(room[depth%len(room)]) + 1
}

//go:noinline
func handle(number int) int {
	if number == 0 {
		panic("refused")
	}
	if number == 1 {
		time.Sleep(1100 * time.Millisecond)
	}
	return grow(200) + 1
}

func main() {
	var group sync.WaitGroup
	results := make([]int, 8)
	for number := range results {
		group.Add(1)
		go func(number int) {
			defer group.Done()
			defer func() { recover() }()
			results[number] = handle(number)
		}(number)
	}
	group.Wait()
	fmt.Println(results)
}
