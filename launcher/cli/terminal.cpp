#include "launcher/cli/terminal.hpp"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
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

/// Returns 0, or else the errno.
int write_file(const std::string& path, std::string_view text) {
    // Beyond `ulimit -f`, this signal would end the process before it could clean up.
    const auto former = std::signal(SIGXFSZ, SIG_IGN);
    std::ofstream stream{path, std::ios::binary};
    stream << text;
    stream.close();
    const int error = stream ? 0 : errno != 0 ? errno : EIO;
    std::signal(SIGXFSZ, former);
    return error;
}

/// A new file with the rights of `path`, to take its place once it is whole. Nothing for a device, a pipe, a
/// link or another user's file, and in a folder that allows no new file.
std::optional<std::string> make_draft(const std::string& path) {
    struct stat old {};
    const bool exists = lstat(path.c_str(), &old) == 0;
    if (exists && (!S_ISREG(old.st_mode) || old.st_nlink != 1 || old.st_uid != geteuid() ||
                   access(path.c_str(), W_OK) != 0))
        return std::nullopt;
    std::string draft = path + ".draft" + std::to_string(getpid());
    const int descriptor = open(draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, exists ? 0600 : 0666);
    if (descriptor < 0) return std::nullopt;
    if (exists && fchown(descriptor, old.st_uid, old.st_gid) == 0) fchmod(descriptor, old.st_mode & 0777);
    close(descriptor);
    return draft;
}

int write_whole_file(const std::string& path, std::string_view text) {
    const std::optional<std::string> draft = make_draft(path);
    if (!draft) return write_file(path, text);
    int error = write_file(*draft, text);
    if (error == 0 && std::rename(draft->c_str(), path.c_str()) == 0) return 0;
    unlink(draft->c_str());
    if (error == 0) error = write_file(path, text);  // a file that is mounted into a container keeps its name
    return error;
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
    if (!file && std::cout << text << std::flush) return;
    const int error = file ? write_whole_file(*file, text) : errno;
    if (file && error == 0) return;
    throw Error{{.what = "cannot write " + file.value_or("standard output") + ": " + system_message(error),
                 .remedy = remedy_for_error(
                     error, "choose a folder that you can write to, and that has free space")}};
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
