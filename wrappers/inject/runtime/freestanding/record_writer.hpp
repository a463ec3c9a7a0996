// Appends lines in the syntax of wrappers/rundir/record.hpp from inside a profiled process.
// It needs no libc and no heap, and is safe in a signal handler:
//     LineWriter{process_file(folder, "crash").c_str()}.key("signal").number(11).hex(address);
#pragma once

#include <cerrno>

#include "wrappers/inject/runtime/freestanding/plain_text.hpp"
#include "wrappers/inject/runtime/freestanding/system_call.hpp"

namespace mpiprof {

/// Sets `path` to FOLDER/KIND.<pid>.txt.
inline void name_process_file(PathText& path, std::string_view folder, std::string_view kind) {
    const auto pid = static_cast<std::uint64_t>(system_call(SYS_getpid));
    path.clear().add(folder).add("/").add(kind).add(".").add_number(pid).add(".txt");
}

inline PathText process_file(std::string_view folder, std::string_view kind) {
    PathText path;
    name_process_file(path, folder, kind);
    return path;
}

/// Holds its descriptor only while it lives, so the program never meets it. A record that cannot be
/// written is no reason to disturb the program: failures are silent.
class LineWriter {
public:
    explicit LineWriter(const char* path) : file_{path, O_WRONLY | O_CREAT | O_APPEND} {}
    ~LineWriter() {
        if (in_line_) put('\n');
        flush();
    }

    /// Starts a line.
    LineWriter& key(std::string_view name) {
        if (in_line_) put('\n');
        in_line_ = true;
        return more(name);
    }

    /// Each of these starts a field.
    LineWriter& text(std::string_view field) {
        put('\t');
        return more(field);
    }
    LineWriter& number(std::uint64_t field) { return text(Digits{}.add_number(field).view()); }
    LineWriter& hex(std::uint64_t field) { return text(Digits{}.add_number(field, 16).view()); }

    /// Continues the field.
    LineWriter& more(std::string_view piece) {
        for (const char c : piece) {
            if (c == '\\' || c == '\t' || c == '\n') put('\\');
            put(c == '\t' ? 't' : c == '\n' ? 'n' : c);
        }
        return *this;
    }

private:
    using Digits = FixedText<24>;

    void put(char c) {
        if (size_ == buffer_.size()) flush();
        buffer_[size_++] = c;
    }

    void flush() {
        for (std::size_t done = 0; file_.is_open() && done < size_;) {
            const long written = system_call(SYS_write, file_.descriptor(), &buffer_[done], size_ - done);
            if (written == -EINTR) continue;
            if (written <= 0) break;
            done += static_cast<std::size_t>(written);
        }
        size_ = 0;
    }

    RawFile file_;
    std::array<char, 1024> buffer_{};
    std::size_t size_ = 0;
    bool in_line_ = false;
};

}  // namespace mpiprof
