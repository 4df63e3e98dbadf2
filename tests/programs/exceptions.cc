// Threads that throw through several frames.
#include <iostream>
#include <stdexcept>
#include <thread>
#include <vector>

[[gnu::noinline]] static int descend(int depth)
{
    const std::vector<int> needs_unwinding(3, depth);

    if (!depth)
        throw std::runtime_error("bottom");
    return descend(depth - 1) + needs_unwinding[0];
}

int main()
{
    std::vector<int> caught(4);
    std::vector<std::thread> threads;

    for (int &count : caught) {
        threads.emplace_back([&count] {
            for (int round = 0; round < 5; round++) {
                try {
                    descend(4);
                } catch (const std::runtime_error &) {
                    count++;
                }
            }
        });
    }
    for (std::thread &thread : threads)
        thread.join();
    std::cout << caught[0] + caught[1] + caught[2] + caught[3] << '\n';
}
