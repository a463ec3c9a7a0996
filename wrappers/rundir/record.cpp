#include "wrappers/rundir/record.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <fstream>
#include <random>

#include "wrappers/rundir/record_text.hpp"
#include "wrappers/system/descriptor.hpp"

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

/// Returns the number of the error, or 0.
int read_whole(const std::filesystem::path& file, std::string& text) {
    const OwnedDescriptor source{open(file.c_str(), O_RDONLY | O_CLOEXEC)};
    struct stat status {};
    if (source.get() < 0 || fstat(source.get(), &status) != 0) return errno;
    text.resize(static_cast<std::size_t>(status.st_size) + 1);  // it may still grow
    for (std::size_t size = 0;;) {
        if (size == text.size()) text.resize(2 * size);
        const ssize_t more = read(source.get(), &text[size], text.size() - size);
        if (more < 0 && errno == EINTR) continue;
        if (more > 0) size += static_cast<std::size_t>(more);
        if (more > 0) continue;
        const int error = more < 0 ? errno : 0;
        text.resize(size);
        return error;
    }
}

/// All ranks of `mpiprof exec` write run.txt at once. A pid would not tell them apart: hosts that booted
/// together, and containers, give out the same ones.
std::string draft_name(const std::filesystem::path& file) {
    std::random_device source;
    return file.string() + ".draft" + std::to_string(std::uniform_int_distribution<std::uint64_t>{}(source));
}

bool starts_with_key(std::string_view line) {
    const auto end = std::ranges::find_if(line, [](char c) { return c <= ' ' || c > '~'; });
    return end == line.end() || *end == '\t';
}

std::string_view intact_lines(std::string_view text) {
    text = text.substr(0, text.find('\0'));  // a file system that has lost a block gives zeros for it
    std::size_t size = 0;
    for (std::size_t end = 0; (end = text.find('\n', size)) != std::string_view::npos; size = end + 1) {
        if (!starts_with_key(text.substr(size, end - size))) break;
    }
    return text.substr(0, size);
}

bool has_key(std::string_view lines, std::string_view key) {
    for (std::size_t start = 0; start < lines.size(); start = lines.find('\n', start) + 1) {
        const std::string_view rest = lines.substr(start);
        if (rest.starts_with(key) && (rest[key.size()] == '\t' || rest[key.size()] == '\n')) return true;
    }
    return false;
}

/// Empty for a whole record.
std::string describe_flaw(std::string_view text, std::string_view intact, const RecordKind& kind) {
    if (text.empty()) return "is empty";
    if (intact.size() < text.size())
        return "is cut off or damaged in line " + std::to_string(std::ranges::count(intact, '\n') + 1);
    for (const std::string_view key : kind.required_keys) {
        if (!key.empty() && !has_key(intact, key)) return "lacks the line '" + std::string{key} + "'";
    }
    return "";
}

std::string_view checked_lines(std::string_view text, const std::string& name, const RecordKind& kind,
                               std::vector<Problem>* damage) {
    const std::string_view intact = intact_lines(text);
    const std::string flaw = describe_flaw(text, intact, kind);
    if (!flaw.empty()) note_damage(kind, name + ' ' + flaw, damage);
    return intact;
}

}  // namespace

std::string LineReader::text() {
    return unescaped(raw());
}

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
    Record record;
    std::vector<std::string_view> fields;
    for_each_line(text, [&](LineReader line) {
        RecordLine& parsed = record.lines.emplace_back(RecordLine{line.text()});
        for (fields.clear(); !line.at_end();) fields.push_back(line.raw());
        parsed.fields.reserve(fields.size());
        for (const std::string_view field : fields) parsed.fields.push_back(unescaped(field));
    });
    return record;
}

std::optional<Record> read_record(const std::filesystem::path& file) {
    std::string text;
    const int error = read_whole(file, text);
    if (error == ENOENT || error == ENOTDIR) return std::nullopt;
    if (error == 0) return parse_record(text);
    throw Error{{.what = "cannot read " + file.string() + ": " + system_message(error),
                 .remedy = remedy_for_error(
                     error, "a run directory is private: read it as its owner, or ask for a copy")}};
}

void replace_file(const std::filesystem::path& file, std::string_view content) {
    const std::string draft = draft_name(file);
    std::ofstream stream{draft, std::ios::binary};
    stream << content;
    stream.close();
    if (!stream || std::rename(draft.c_str(), file.c_str()) != 0) {
        const int error = errno;
        unlink(draft.c_str());
        throw Error{
            {.what = "cannot write " + file.string() + ": " + system_message(error),
             .remedy = remedy_for_error(error, "choose a writable folder with free space, with -o DIR")}};
    }
}

void write_record(const std::filesystem::path& file, const Record& record) {
    replace_file(file, format_record(record));
}

void note_damage(const RecordKind& kind, std::string cause, std::vector<Problem>* damage) {
    if (damage == nullptr) return;
    damage->push_back({.what = std::string{kind.name} + " is damaged, so " + std::string{kind.loss},
                       .cause = std::move(cause),
                       .remedy = "if the run was copied, copy it again; else check the disk that it was "
                                 "written to"});
}

std::optional<std::string> salvage_lines(const std::filesystem::path& file, const RecordKind& kind,
                                         std::vector<Problem>* damage) {
    std::string text;
    const int error = read_whole(file, text);
    if (error == ENOENT || error == ENOTDIR) return std::nullopt;
    if (error != 0) {
        note_damage(kind, file.filename().string() + " cannot be read: " + system_message(error), damage);
        return "";
    }
    text.resize(checked_lines(text, file.filename(), kind, damage).size());
    return text;
}

std::optional<Record> salvage_record(const std::filesystem::path& file, const RecordKind& kind,
                                     std::vector<Problem>* damage) {
    const std::optional<std::string> lines = salvage_lines(file, kind, damage);
    return lines ? std::optional{parse_record(*lines)} : std::nullopt;
}

Record salvage_text(std::string_view text, const std::string& name, const RecordKind& kind,
                    std::vector<Problem>* damage) {
    return parse_record(checked_lines(text, name, kind, damage));
}

std::optional<Record> salvage_rank_record(const RankFolder& folder, const RecordKind& kind,
                                          std::vector<Problem>* damage) {
    if (!folder.may_hold(kind.name)) return std::nullopt;
    return salvage_record(folder.path() / kind.name, kind, damage);
}

}  // namespace mpiprof
