#include "wrappers/rundir/record_damage.hpp"

#include <algorithm>
#include <cerrno>
#include <fstream>
#include <sstream>

namespace mpiprof {
namespace {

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
        return "is cut or garbled in line " + std::to_string(std::ranges::count(intact, '\n') + 1);
    for (const std::string_view key : kind.required_keys) {
        if (!key.empty() && record.find(key) == nullptr) return "lacks the line '" + std::string{key} + "'";
    }
    return "";
}

}  // namespace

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
    const std::string_view intact = intact_lines(content.view());
    Record record = parse_record(intact);
    const std::string flaw = describe_flaw(content.view(), intact, record, kind);
    if (!flaw.empty()) note_damage(kind, file.filename().string() + ' ' + flaw, damage);
    return record;
}

}  // namespace mpiprof
