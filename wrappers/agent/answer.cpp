#include "wrappers/agent/answer.hpp"

#include <poll.h>
#include <unistd.h>

#include <cerrno>
#include <climits>
#include <fstream>
#include <random>

namespace mpiprof {
namespace {

SpeakerId random_speaker() {
    std::random_device source;
    return std::uniform_int_distribution<SpeakerId>{}(source);
}

/// A pipe takes up to PIPE_BUF bytes whole or not at all.
void write_frames(std::string_view frames) {
    static_assert(PIPE_BUF % frame_size == 0);
    while (!frames.empty()) {
        const ssize_t written =
            write(STDERR_FILENO, frames.data(), std::min<std::size_t>(frames.size(), PIPE_BUF));
        if (written >= 0) {
            frames.remove_prefix(static_cast<std::size_t>(written));
        } else if (errno == EAGAIN || errno == EINTR) {
            pollfd stream{STDERR_FILENO, POLLOUT, 0};
            poll(&stream, 1, -1);
        } else {
            _exit(1);  // nobody listens
        }
    }
}

}  // namespace

Answer::Answer() : writer_{random_speaker()} {}

void Answer::say(std::string key, std::vector<std::string> fields) {
    write_frames(writer_.frames({std::move(key), std::move(fields)}));
}

void Answer::complain(const Problem& problem) {
    say("problem", {problem.what, problem.cause, problem.remedy});
}

void Answer::send_file(const std::filesystem::path& file, std::string name) {
    std::ifstream stream{file, std::ios::binary};
    if (stream) say("file", {std::move(name)});
    std::string block(std::size_t{1} << 16, '\0');
    while (stream.read(block.data(), std::ssize(block)) || stream.gcount() > 0) {
        say("data", {block.substr(0, static_cast<std::size_t>(stream.gcount()))});
        if (!stream) break;
    }
    if (!stream.eof()) throw Error{{.what = "cannot read " + file.string() + ": " + system_message(errno)}};
}

}  // namespace mpiprof
