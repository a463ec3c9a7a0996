#include "launcher/cli/terminal.hpp"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <condition_variable>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <mutex>
#include <thread>

#include "wrappers/message/numbers.hpp"
#include "wrappers/message/problem.hpp"
#include "wrappers/message/words.hpp"

namespace mpiprof {
namespace {

std::string_view variable(const char* name) {
    const char* const text = std::getenv(name);
    return text != nullptr ? text : "";
}

}  // namespace

TextStyle text_style(int descriptor) {
    TextStyle style;
    winsize window{};
    if (ioctl(descriptor, TIOCGWINSZ, &window) == 0 && window.ws_col > 0) {
        style.width = window.ws_col;
    } else if (const auto columns = parse_integer<std::uint16_t>(variable("COLUMNS"))) {
        style.width = *columns;
    }
    style.width = std::max(style.width, TextStyle::narrowest);
    style.colour = isatty(descriptor) != 0 && variable("NO_COLOR").empty() && variable("TERM") != "dumb";
    return style;
}

void write_output(std::string_view text, const std::optional<std::string>& file) {
    std::ofstream opened;
    if (file) opened.open(*file, std::ios::binary);
    std::ostream& stream = file ? opened : std::cout;
    if (stream << text << std::flush) return;
    throw Error{{.what = "cannot write " + file.value_or("standard output") + ": " + system_message(errno),
                 .remedy = "choose a folder that you can write to, and that has free space"}};
}

void refuse_to_overwrite_inputs(const std::optional<std::string>& file, std::span<const std::string> inputs) {
    for (const std::string& input : inputs) {
        std::error_code absent;
        if (file && std::filesystem::equivalent(*file, input, absent)) {
            throw usage_error("-o " + *file + " would overwrite an input",
                              "choose another name for the output");
        }
    }
}

using namespace std::chrono_literals;

/// A thread of its own draws, so that one long step shows too.
struct TerminalProgress::State {
    std::mutex mutex;
    std::condition_variable_any wake;
    std::string line;
    std::jthread painter;

    /// The thread blocks all signals, or it would take SIGCHLD from the thread that waits for a child.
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

void TerminalProgress::finish() {
    state_ = std::make_unique<State>();
}

void TerminalProgress::update(std::string_view activity, std::uint64_t done, std::uint64_t total) {
    const std::scoped_lock lock{state_->mutex};
    state_->line = activity;
    state_->line += total == 0 ? " ..." : " (" + std::to_string(100 * done / total) + "%)";
}

}  // namespace mpiprof
