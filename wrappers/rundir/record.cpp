#include "wrappers/rundir/record.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <fstream>
#include <random>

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
                     .remedy = "choose a folder that is writable and has room, with -o DIR"}};
    }
}

}  // namespace mpiprof
