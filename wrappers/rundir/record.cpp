#include "wrappers/rundir/record.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <fstream>
#include <random>
#include <sstream>

#include "wrappers/message/words.hpp"

namespace mpiprof {
namespace {

void append_escaped(std::string& text, std::string_view field) {
    for (const char c : field) {
        if (c == '\\' || c == '\t' || c == '\n') text += '\\';
        text += c == '\t' ? 't' : c == '\n' ? 'n' : c;
    }
}

std::string unescaped(std::string_view field) {
    if (field.find('\\') == std::string_view::npos) return std::string{field};
    std::string text;
    for (std::size_t i = 0; i < field.size(); ++i) {
        const bool escape = field[i] == '\\' && i + 1 < field.size();
        const char c = field[escape ? ++i : i];
        text += escape && c == 't' ? '\t' : escape && c == 'n' ? '\n' : c;
    }
    return text;
}

RecordLine parse_line(std::string_view line) {
    const auto take_field = [&] {
        const std::string_view field = line.substr(0, line.find('\t'));
        line.remove_prefix(field.size());
        return unescaped(field);
    };
    RecordLine parsed{.key = take_field()};
    parsed.fields.reserve(static_cast<std::size_t>(std::ranges::count(line, '\t')));
    while (!line.empty()) {
        line.remove_prefix(1);
        parsed.fields.push_back(take_field());
    }
    return parsed;
}

/// All ranks of `mpiprof exec` write run.txt at once. A pid would not tell them apart: hosts that booted
/// together, and containers, give out the same ones.
std::string draft_name(const std::filesystem::path& file) {
    std::random_device source;
    return file.string() + ".draft" + std::to_string(std::uniform_int_distribution<std::uint64_t>{}(source));
}

/// A file system that has lost a block gives zeros for it.
bool is_record_line(std::string_view line) {
    const std::string_view key = line.substr(0, line.find('\t'));
    const auto is_in_word = [](char c) { return c > ' ' && c <= '~'; };
    return std::ranges::all_of(key, is_in_word) && line.find('\0') == std::string_view::npos;
}

std::string_view intact_lines(std::string_view text) {
    std::size_t size = 0;
    for (std::size_t end = 0; (end = text.find('\n', size)) != std::string_view::npos; size = end + 1) {
        if (!is_record_line(text.substr(size, end - size))) break;
    }
    return text.substr(0, size);
}

/// Empty for a whole record.
std::string describe_flaw(std::string_view text, std::string_view intact, const Record& record,
                          const RecordKind& kind) {
    if (text.empty()) return "is empty";
    if (intact.size() < text.size())
        return "is cut off or damaged in line " + std::to_string(std::ranges::count(intact, '\n') + 1);
    for (const std::string_view key : kind.required_keys) {
        if (!key.empty() && record.find(key) == nullptr) return "lacks the line '" + std::string{key} + "'";
    }
    return "";
}

}  // namespace

void Record::add(std::string key, std::vector<std::string> fields) {
    lines.push_back({std::move(key), std::move(fields)});
}

void Record::add_problem(std::string key, const Problem& problem) {
    add(std::move(key), {problem.what, problem.cause, problem.remedy});
}

const RecordLine* Record::find(std::string_view key) const {
    const auto line = std::ranges::find(lines, key, &RecordLine::key);
    return line == lines.end() ? nullptr : &*line;
}

std::string Record::text(std::string_view key) const {
    const RecordLine* line = find(key);
    return line != nullptr ? line->text(0) : "";
}

std::vector<std::string> Record::texts(std::string_view key) const {
    std::vector<std::string> found;
    for (const RecordLine& line : lines) {
        if (line.key == key) found.insert(found.end(), line.fields.begin(), line.fields.end());
    }
    return found;
}

std::vector<Problem> Record::problems(std::string_view key) const {
    std::vector<Problem> found;
    for (const RecordLine& line : lines) {
        if (line.key == key) found.push_back({line.text(0), line.text(1), line.text(2)});
    }
    return found;
}

std::string format_record(const Record& record) {
    std::string text;
    for (const RecordLine& line : record.lines) {
        append_escaped(text, line.key);
        for (const std::string& field : line.fields) append_escaped(text += '\t', field);
        text += '\n';
    }
    return text;
}

Record parse_record(std::string_view text) {
    std::vector<std::string_view> lines = split(text, '\n');
    lines.pop_back();
    Record record;
    record.lines.reserve(lines.size());
    for (const std::string_view line : lines) {
        if (!line.empty()) record.lines.push_back(parse_line(line));
    }
    return record;
}

std::optional<Record> read_record(const std::filesystem::path& file) {
    std::ifstream stream{file, std::ios::binary};
    if (!stream && (errno == ENOENT || errno == ENOTDIR)) return std::nullopt;
    std::string text;
    for (std::array<char, 16384> piece; stream;) {
        stream.read(piece.data(), piece.size());
        text.append(piece.data(), static_cast<std::size_t>(stream.gcount()));
    }
    if (!stream.eof()) {
        throw Error{{.what = "cannot read " + file.string() + ": " + system_message(errno),
                     .remedy = "a run directory is private: read it as its owner, or ask for a copy"}};
    }
    return parse_record(text);
}

void write_record(const std::filesystem::path& file, const Record& record) {
    const std::string draft = draft_name(file);
    std::ofstream stream{draft, std::ios::binary};
    stream << format_record(record);
    stream.close();
    if (!stream || std::rename(draft.c_str(), file.c_str()) != 0) {
        const int error = errno;
        unlink(draft.c_str());
        throw Error{{.what = "cannot write " + file.string() + ": " + system_message(error),
                     .remedy = "choose a writable folder with free space, with -o DIR"}};
    }
}

void note_damage(const RecordKind& kind, std::string cause, std::vector<Problem>* damage) {
    if (damage == nullptr) return;
    damage->push_back({.what = std::string{kind.name} + " is damaged, so " + std::string{kind.loss},
                       .cause = std::move(cause),
                       .remedy = "if the run was copied, copy it again; else check the disk that it was "
                                 "written to"});
}

std::optional<Record> salvage_record(const std::filesystem::path& file, const RecordKind& kind,
                                     std::vector<Problem>* damage) {
    const std::ifstream stream{file, std::ios::binary};
    if (!stream) {
        const int error = errno;
        if (error == ENOENT || error == ENOTDIR) return std::nullopt;
        note_damage(kind, file.filename().string() + " cannot be read: " + system_message(error), damage);
        return Record{};
    }
    std::ostringstream content;
    content << stream.rdbuf();
    return salvage_text(content.view(), file.filename(), kind, damage);
}

Record salvage_text(std::string_view text, const std::string& name, const RecordKind& kind,
                    std::vector<Problem>* damage) {
    const std::string_view intact = intact_lines(text);
    Record record = parse_record(intact);
    const std::string flaw = describe_flaw(text, intact, record, kind);
    if (!flaw.empty()) note_damage(kind, name + ' ' + flaw, damage);
    return record;
}

std::optional<Record> salvage_rank_record(const RankFolder& folder, const RecordKind& kind,
                                          std::vector<Problem>* damage) {
    if (!folder.may_hold(kind.name)) return std::nullopt;
    return salvage_record(folder.path() / kind.name, kind, damage);
}

}  // namespace mpiprof
