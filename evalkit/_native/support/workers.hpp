// Running independent tasks on threads. How work is cut into tasks never depends on the number of
// threads, and so no result does.
#pragma once

#include <atomic>
#include <exception>
#include <functional>
#include <mutex>
#include <system_error>
#include <thread>

#include "arrays.hpp"

namespace evalkit {

class Workers {
   public:
    // The calling thread runs `check_interrupt` between its tasks. It stops the work by throwing.
    Workers(size_t threads, std::function<void()> check_interrupt)
        : threads_(threads), check_interrupt_(std::move(check_interrupt)) {}

    // Another thread may call this while tasks are running.
    void set_threads(size_t threads) { threads_ = threads; }

    void check_interrupt() const { check_interrupt_(); }

    // Calls work(task) for every task from 0 to count - 1. If one throws, no more are begun, and
    // the exception is thrown again here.
    template <class Work>
    void for_each(size_t count, const Work& work) const {
        std::atomic<size_t> next{0};
        std::exception_ptr failure;
        std::mutex failure_lock;
        const auto run_tasks = [&](const auto& before_each) {
            try {
                for (size_t task; (task = next++) < count;) {
                    before_each();
                    work(task);
                }
            } catch (...) {
                next = count;
                const std::lock_guard<std::mutex> guard(failure_lock);
                if (!failure) failure = std::current_exception();
            }
        };

        std::vector<std::thread> helpers;
        bool can_start = true;
        run_tasks([&] {
            check_interrupt_();
            try {
                while (can_start && helpers.size() + 1 < threads_ && next < count) {
                    helpers.emplace_back([&] { run_tasks([] {}); });
                }
            } catch (const std::system_error&) {
                can_start = false;  // the threads that there are do all the work
            }
        });
        for (std::thread& helper : helpers) helper.join();
        if (failure) std::rethrow_exception(failure);
    }

    // Calls work(begin, end) for blocks of rows that cover 0 to count - 1.
    template <class Work>
    void for_blocks(size_t count, size_t block, const Work& work) const {
        for_each(block_count(count, block),
                 [&](size_t task) { work(task * block, std::min(count, (task + 1) * block)); });
    }

    static size_t block_count(size_t count, size_t block) { return (count + block - 1) / block; }

   private:
    std::atomic<size_t> threads_;
    std::function<void()> check_interrupt_;
};

}  // namespace evalkit
