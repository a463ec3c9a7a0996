#include "wrappers/agent/protocol.hpp"

#include <poll.h>
#include <unistd.h>

#include <cerrno>
#include <climits>
#include <fstream>
#include <random>
#include <utility>

#include "wrappers/rundir/base64.hpp"
#include "wrappers/rundir/code_hash.hpp"

namespace mpiprof {
namespace {

// A frame is the mark, the sender, the checksum, the payload in base64, spaces, and a newline.
constexpr std::string_view frame_mark = "@mpiprof:";
constexpr std::size_t number_digits = 16;
constexpr std::size_t payload_bytes = (frame_size - frame_mark.size() - 2 * number_digits - 1) / 4 * 3;

std::uint64_t extend_checksum(std::uint64_t checksum, std::string_view bytes) {
    return extend_code_hash(checksum, reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size());
}

std::string frame_number(std::uint64_t number) {
    std::string digits(number_digits, '0');
    for (auto digit = digits.rbegin(); number != 0; number /= 16) *digit++ = "0123456789abcdef"[number % 16];
    return digits;
}

std::optional<std::uint64_t> take_frame_number(std::string_view& text) {
    const std::string_view digits = text.substr(0, number_digits);
    text.remove_prefix(digits.size());
    return parse_integer<std::uint64_t>(digits, 16);
}

SenderId random_sender() {
    std::random_device source;
    return std::uniform_int_distribution<SenderId>{}(source);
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

std::string FrameWriter::frames(const RecordLine& message) {
    const std::string bytes = format_record({.lines = {message}});
    std::string text;
    for (std::size_t start = 0; start < bytes.size(); start += payload_bytes) {
        const std::string_view payload = std::string_view{bytes}.substr(start, payload_bytes);
        checksum_ = extend_checksum(checksum_, payload);
        const std::size_t end = text.size() + frame_size;
        text.append(frame_mark).append(frame_number(sender_)).append(frame_number(checksum_));
        text.append(to_base64(payload)).resize(end - 1, ' ');
        text += '\n';
    }
    return text;
}

std::optional<FrameReader::Frame> FrameReader::read(std::string_view line) {
    const std::size_t mark = line.find(frame_mark);  // a launcher may put a label in front
    if (mark == std::string_view::npos) return std::nullopt;
    line.remove_prefix(mark + frame_mark.size());
    Frame frame{.sender = take_frame_number(line).value_or(0)};
    const auto checksum = take_frame_number(line);
    const std::string payload = from_base64(line.substr(0, line.find_first_of(" \r")));

    Stream& stream = streams_.try_emplace(frame.sender, Stream{.checksum = frame.sender}).first->second;
    stream.checksum = extend_checksum(stream.checksum, payload);
    if (stream.checksum != checksum) {
        saw_damage_ = true;
        return frame;
    }
    stream.unfinished += payload;
    if (payload.ends_with('\n')) frame.messages = parse_record(std::exchange(stream.unfinished, {})).lines;
    return frame;
}

Reply::Reply() : writer_{random_sender()} {}

void Reply::send(std::string key, std::vector<std::string> fields) {
    write_frames(writer_.frames({std::move(key), std::move(fields)}));
}

void Reply::send_problem(const Problem& problem) {
    send("problem", {problem.what, problem.cause, problem.remedy});
}

void Reply::send_file(const std::filesystem::path& file, std::string name) {
    std::ifstream stream{file, std::ios::binary};
    if (stream) send("file", {std::move(name)});
    std::string block(std::size_t{1} << 16, '\0');
    while (stream.read(block.data(), std::ssize(block)) || stream.gcount() > 0) {
        send("data", {block.substr(0, static_cast<std::size_t>(stream.gcount()))});
        if (!stream) break;
    }
    if (!stream.eof()) throw Error{{.what = "cannot read " + file.string() + ": " + system_message(errno)}};
}

}  // namespace mpiprof
