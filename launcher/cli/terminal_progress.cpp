#include "launcher/cli/terminal_progress.hpp"

#include <unistd.h>

#include <chrono>
#include <condition_variable>
#include <csignal>
#include <cstdio>
#include <mutex>
#include <thread>

#include "launcher/cli/terminal.hpp"
#include "wrappers/message/words.hpp"

namespace mpiprof {

using namespace std::chrono_literals;

/// A thread of its own draws, so that one long step shows too.
struct TerminalProgress::State {
    std::mutex mutex;
    std::condition_variable_any wake;
    std::string line;
    std::jthread painter;

    /// The painter hears no signal: it would take a child's SIGCHLD from the thread that waits for it.
    State() {
        sigset_t all;
        sigset_t former;
        sigfillset(&all);
        pthread_sigmask(SIG_BLOCK, &all, &former);
        painter = std::jthread{[this](const std::stop_token& stop) { paint_until(stop); }};
        pthread_sigmask(SIG_SETMASK, &former, nullptr);
    }

    void paint_until(const std::stop_token& stop) {
        const bool terminal = isatty(STDERR_FILENO) != 0;
        const std::size_t width = text_style(STDERR_FILENO).width - 1;
        bool painted = false;
        std::unique_lock lock{mutex};
        for (std::chrono::milliseconds pause = terminal ? 1s : 10s;; pause = terminal ? 200ms : pause) {
            if (wake.wait_for(lock, stop, pause, [&] { return stop.stop_requested(); })) break;
            if (line.empty()) continue;
            const std::string text = elide("mpiprof: " + printable(line), width);
            std::fputs((terminal ? "\r\33[K" + text : text + '\n').c_str(), stderr);
            painted = true;
        }
        if (terminal && painted) std::fputs("\r\33[K", stderr);
    }
};

TerminalProgress::TerminalProgress() : state_{std::make_unique<State>()} {}
TerminalProgress::~TerminalProgress() = default;

void TerminalProgress::update(std::string_view activity, std::uint64_t done, std::uint64_t total) {
    const std::scoped_lock lock{state_->mutex};
    state_->line = activity;
    state_->line += total == 0 ? " ..." : " (" + std::to_string(100 * done / total) + "%)";
}

}  // namespace mpiprof
