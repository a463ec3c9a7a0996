// Writes the syntax of rundir/record.hpp with nothing but system calls, as a signal handler must.
#pragma once

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <charconv>
#include <cstdint>
#include <string_view>

namespace mpiprof {

struct Hex {
    std::uint64_t value;
};

/// Text in a fixed buffer. What does not fit is dropped.
template <std::size_t Capacity>
class CrashText {
public:
    void add(char character) {
        if (size_ < Capacity) characters_[size_++] = character;
    }
    void add(std::string_view text) {
        for (const char character : text) add(character);
    }
    void add(std::int64_t number) { add_digits(number, 10); }
    void add(int number) { add_digits(number, 10); }
    void add(Hex number) { add_digits(number.value, 16); }

    void clear() { size_ = 0; }
    std::string_view view() const { return {characters_.data(), size_}; }
    const char* c_str() {
        characters_[size_] = '\0';
        return characters_.data();
    }

private:
    template <class Integer>
    void add_digits(Integer number, int base) {
        char digits[24];
        const char* const end = std::to_chars(digits, digits + sizeof digits, number, base).ptr;
        add({digits, static_cast<std::size_t>(end - digits)});
    }

    std::array<char, Capacity + 1> characters_{};
    std::size_t size_ = 0;
};

class RecordWriter {
public:
    template <class... Fields>
    void line(std::string_view key, Fields... fields) {
        text_.add(key);
        (field(fields), ...);
        end_line();
    }

    /// A line in pieces.
    void start_line(std::string_view key) { text_.add(key); }
    void end_line() { text_.add('\n'); }

    template <class Number>
    void field(Number number) {
        text_.add('\t');
        text_.add(number);
    }

    void field(std::string_view text) {
        text_.add('\t');
        for (const char character : text) {
            if (character == '\\' || character == '\t') text_.add('\\');
            text_.add(character == '\t' ? 't' : character);
        }
    }

    void clear() { text_.clear(); }

    /// A failure costs the record, and never reaches the program.
    void save(const char* path) const {
        const int file = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
        if (file < 0) return;
        for (std::string_view rest = text_.view(); !rest.empty();) {
            const ssize_t written = write(file, rest.data(), rest.size());
            if (written <= 0) break;
            rest.remove_prefix(static_cast<std::size_t>(written));
        }
        close(file);
    }

private:
    CrashText<64 << 10> text_;
};

}  // namespace mpiprof
