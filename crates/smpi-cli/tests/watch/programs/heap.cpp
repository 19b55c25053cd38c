// Blocks that the program must free, among those that its runtimes keep for themselves.
#include <mpi.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <iostream>
#include <locale>
#include <stdexcept>
#include <string>
#include <sys/wait.h>
#include <thread>
#include <unistd.h>
#include <vector>

static std::vector<std::string> freed_by_a_destructor(3, std::string(100, 'x'));
void *volatile sink;

int main(int argc, char **argv)
{
    std::ios::sync_with_stdio(false);
    MPI_Init(&argc, &argv);
    std::locale::global(std::locale("C.UTF-8"));
    sink = std::strerror(999);
    std::time_t now = 0;
    std::printf("%d\n", std::localtime(&now)->tm_sec);
    std::thread([] { std::free(sink = std::malloc(5)); }).join();
    try {
        throw std::runtime_error("caught");
    } catch (const std::exception &) {
    }
    auto *numbers = new std::vector<int>; // LEAK memory x2
    numbers->resize(10);
    sink = numbers;
    sink = std::malloc(1);
    sink = std::realloc(sink, 1000); // LEAK memory x2
    // What a child frees is still live in its parent.
    if (!fork()) {
        std::free(sink);
        _exit(0);
    }
    wait(nullptr);
    sink = nullptr;
    MPI_Finalize();
}
