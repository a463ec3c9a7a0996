// Writes lines in the syntax of wrappers/rundir/record.hpp from inside a profiled process.
// It needs no libc and no heap, and is safe in a signal handler:
//     writer.begin(folder, "crash").key("signal").number(11).hex(address).save();
#pragma once

#include "wrappers/inject/runtime/freestanding/rank_call.hpp"

namespace mpiprof {

/// Too large for a small stack. Failures are silent: a lost record is no reason to disturb the program.
class RecordWriter {
public:
    /// The lines will be appended to FOLDER/KIND.<pid>.txt.
    RecordWriter& begin(std::string_view folder, std::string_view kind, long pid = system_call(SYS_getpid)) {
        path_.clear()
            .add(folder)
            .add("/")
            .add(kind)
            .add(".")
            .add_number(static_cast<std::uint64_t>(pid))
            .add(".txt");
        through_ = nullptr;
        size_ = 0;  // a forked child may have inherited half a line
        in_line_ = false;
        return *this;
    }

    /// For process.<pid>.txt, which grows with each load. mpiprof-rank keeps that file open, which a process
    /// of the program must not do. Where it is out of reach, the process appends the lines to a file of its
    /// own, since mpiprof-rank may not have written the earlier ones yet.
    RecordWriter& begin_loads(const RankLink& rank) {
        begin(rank.folder.view(), "process.own");
        through_ = &rank;
        return *this;
    }

    const char* path() const { return path_.c_str(); }

    /// Starts a line.
    RecordWriter& key(std::string_view name) {
        if (std::exchange(in_line_, true)) put('\n');
        return put_escaped(name);
    }

    /// Each of these adds a field.
    RecordWriter& text(std::string_view field) {
        put('\t');
        return put_escaped(field);
    }
    RecordWriter& number(std::int64_t field) {
        const auto bits = static_cast<std::uint64_t>(field);
        return text(Digits{}.add(field < 0 ? "-" : "").add_number(field < 0 ? -bits : bits).view());
    }
    RecordWriter& hex(std::uint64_t field) { return text(Digits{}.add_number(field, 16).view()); }

    /// Returns when the lines are in the file, or with mpiprof-rank.
    void save() {
        if (std::exchange(in_line_, false)) put('\n');
        flush();
    }

private:
    using Digits = FixedText<24>;

    RecordWriter& put_escaped(std::string_view piece) {
        for (const char c : piece) {
            if (c == '\\' || c == '\t' || c == '\n') put('\\');
            put(c == '\t' ? 't' : c == '\n' ? 'n' : c);
        }
        return *this;
    }

    void put(char c) {
        if (size_ == buffer_.size()) flush();
        buffer_[size_++] = c;
    }

    void flush() {
        const std::string_view lines{buffer_.data(), std::exchange(size_, 0)};
        if (through_ != nullptr && !has_given_up_) {
            if (RankCall{*through_, RankRequest::append_loads}.add(WordTag::text, lines).post()) return;
            has_given_up_ = true;
        }
        write_all(RawFile{path(), O_WRONLY | O_CREAT | O_APPEND}.descriptor(), lines);
    }

    PathText path_;
    const RankLink* through_ = nullptr;
    std::array<char, 16 << 10> buffer_{};
    std::size_t size_ = 0;
    bool in_line_ = false;
    bool has_given_up_ = false;  ///< so that the lines stay in their order
};

}  // namespace mpiprof
