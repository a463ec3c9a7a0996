#include "launcher/cli/text_input.hpp"

#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <memory>
#include <utility>

#include "resolver/bytes/lines.hpp"
#include "wrappers/message/out_of_memory.hpp"

namespace mpiprof {
namespace {

Error unreadable_text(const std::string& name) {
    return Error{{.what = "cannot read " + name + ": " + system_message(errno),
                  .remedy = "check the path, and that it is a file that you may read"}};
}

/// Returns false at the end of the input.
bool read_more(int descriptor, const std::string& name, std::string& text, LineWatch& lines) {
    std::array<char, 65536> buffer;
    ssize_t size = 0;
    do {
        size = read(descriptor, buffer.data(), buffer.size());
    } while (size < 0 && errno == EINTR);
    if (size < 0) throw unreadable_text(name);
    needing_memory_for(name, [&] { text.append(buffer.data(), static_cast<std::size_t>(size)); });
    if (lines.find_overlong(text)) {
        throw Error{{.what = "cannot read " + name + ": " + std::string{overlong_line},
                     .remedy = "check that it is text, and neither a binary file nor a device"}};
    }
    return size > 0;
}

/// A writer that has filled a pipe needs a moment to go on. One that sent little awaits its answer.
bool more_is_coming(std::size_t received) {
    constexpr std::size_t one_write = 4096;
    constexpr int patience_ms = 50;
    pollfd input{.fd = STDIN_FILENO, .events = POLLIN};
    return poll(&input, 1, received >= one_write ? patience_ms : 0) > 0;
}

}  // namespace

std::optional<std::string> LinesAtHand::next() {
    constexpr std::size_t largest_batch = std::size_t{16} << 20;
    LineWatch watch;
    bool has_line = false;  // what is left from before never has a whole one
    while (!ended_ && (!has_line || (pending_.size() < largest_batch && more_is_coming(pending_.size())))) {
        const std::size_t known = pending_.size();
        ended_ = !read_more(STDIN_FILENO, "standard input", pending_, watch);
        has_line = has_line || pending_.find('\n', known) != std::string::npos;
    }
    if (pending_.empty()) return std::nullopt;
    const std::size_t end = pending_.rfind('\n');
    if (end == std::string::npos) return std::exchange(pending_, {});
    std::string lines = pending_.substr(0, end);
    pending_.erase(0, end + 1);
    return lines;
}

WholeText read_whole_text(const std::string& path) {
    const bool is_named = path != "-";
    const std::unique_ptr<std::FILE, int (*)(std::FILE*)> file{
        is_named ? std::fopen(path.c_str(), "re") : nullptr, std::fclose};
    if (is_named && !file) throw unreadable_text(path);
    const int descriptor = is_named ? fileno(file.get()) : STDIN_FILENO;

    WholeText result;
    for (LineWatch watch; read_more(descriptor, is_named ? path : "standard input", result.text, watch);) {
    }
    struct stat status {};
    if (fstat(descriptor, &status) == 0 && S_ISREG(status.st_mode)) {
        result.modified_ns = status.st_mtim.tv_sec * 1'000'000'000 + status.st_mtim.tv_nsec;
    }
    return result;
}

}  // namespace mpiprof
