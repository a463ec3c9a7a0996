// The one syntax of mpiprof's records: lines of a key and fields, separated by tabs.
// Backslash, tab and newline inside a field are written \\, \t and \n, so any path fits, and
// code without libc can write it. Readers ignore keys and trailing fields that they do not know.
#pragma once

#include <array>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "wrappers/message/numbers.hpp"
#include "wrappers/message/problem.hpp"
#include "wrappers/rundir/layout.hpp"

namespace mpiprof {

struct RecordLine {
    std::string key;
    std::vector<std::string> fields;

    /// Empty where the line is shorter.
    std::string text(std::size_t field) const { return field < fields.size() ? fields[field] : ""; }

    template <class Integer>
    std::optional<Integer> number(std::size_t field, int base = 10) const {
        return parse_integer<Integer>(text(field), base);
    }
};

struct Record {
    std::vector<RecordLine> lines;

    void add(std::string key, std::vector<std::string> fields);
    void add_text(std::string key, std::string text) { add(std::move(key), {std::move(text)}); }
    void add_problem(std::string key, const Problem& problem);

    template <class Integer>
    void add_number(const std::string& key, Integer number) {
        add_text(key, std::to_string(number));
    }

    /// The first line with this key, or null.
    const RecordLine* find(std::string_view key) const;

    /// The first field of that line, or nothing.
    std::string text(std::string_view key) const;

    template <class Integer>
    std::optional<Integer> number(std::string_view key) const {
        return parse_integer<Integer>(text(key));
    }

    /// The fields of all lines with this key, in order.
    std::vector<std::string> texts(std::string_view key) const;
    std::vector<Problem> problems(std::string_view key) const;
};

std::string format_record(const Record& record);

/// A last line without its newline was cut in mid-write, and is dropped.
Record parse_record(std::string_view text);

/// Nothing where the file does not exist; an Error where it cannot be read.
std::optional<Record> read_record(const std::filesystem::path& file);

/// Both write beside the file and rename, so that a reader sees all of it or none. They throw an Error.
void replace_file(const std::filesystem::path& file, std::string_view content);
void write_record(const std::filesystem::path& file, const Record& record);

/// A bad copy or a failed disk may damage a record. That costs only what this record holds: it becomes a
/// warning, and never ends a command.
struct RecordKind {
    std::string_view name;                          ///< "process.*.txt"
    std::string_view loss;                          ///< ends the sentence "NAME is damaged, so ..."
    std::array<std::string_view, 3> required_keys;  ///< that every whole record has; may be fewer
};

/// The lines before the first damaged one; nothing where the file does not exist.
/// Where the record is not whole, `damage` gets a warning, unless it is null.
std::optional<Record> salvage_record(const std::filesystem::path& file, const RecordKind& kind,
                                     std::vector<Problem>* damage);

/// The same for the content of a file called `name`.
Record salvage_text(std::string_view text, const std::string& name, const RecordKind& kind,
                    std::vector<Problem>* damage);

/// The same for the one record of this kind in a rank's folder.
std::optional<Record> salvage_rank_record(const RankFolder& folder, const RecordKind& kind,
                                          std::vector<Problem>* damage);

/// That warning, for a flaw that only the record's own reader can see. It names no rank, so that equal ones
/// can be grouped.
void note_damage(const RecordKind& kind, std::string cause, std::vector<Problem>* damage);

}  // namespace mpiprof
