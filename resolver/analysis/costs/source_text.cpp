// Finds and reads the source files that a profile names.
#include <sys/stat.h>

#include <algorithm>
#include <cctype>
#include <fstream>

#include "resolver/analysis/costs/annotation.hpp"
#include "wrappers/message/words.hpp"

namespace mpiprof {
namespace {

constexpr off_t largest_source = off_t{64} << 20;

/// A profile can name any path, and reports are mailed around: only what looks like code is ever quoted.
bool looks_like_source(std::string_view path) {
    if (path.find("/include/c++/") != std::string_view::npos)
        return path.find("..") == std::string_view::npos;
    constexpr std::string_view endings =
        " c cc cpp cxx c++ h hh hpp hxx ipp tcc tpp inl inc cu cuh hip f for ftn f77 f90 f95 f03 f08 fpp s asm pyx rs go "
        "py pyw php ";
    const std::size_t dot = path.rfind('.');
    if (dot == std::string_view::npos) return false;
    std::string ending = " ";
    for (const char c : path.substr(dot + 1)) ending += static_cast<char>(std::tolower(c));
    return endings.find(ending + ' ') != std::string_view::npos;
}

std::vector<std::string> places_of(const std::string& path, const SymbolSearch& search) {
    std::vector<std::string> places;
    for (const auto& [from, to] : search.path_map) {
        if (path.starts_with(from)) places.push_back(to + path.substr(from.size()));
    }
    if (!search.sysroot.empty()) places.push_back(search.sysroot + '/' + path);
    places.push_back(path);
    return places;
}

struct FoundFile {
    std::string path;
    std::int64_t modified_ns = 0;
    off_t size = 0;
};

std::optional<FoundFile> find_regular_file(const std::string& path, const SymbolSearch& search) {
    for (const std::string& place : places_of(path, search)) {
        struct stat status {};
        if (stat(place.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) continue;
        return FoundFile{place, status.st_mtim.tv_sec * 1'000'000'000 + status.st_mtim.tv_nsec,
                         status.st_size};
    }
    return std::nullopt;
}

/// The binary may have been rebuilt since; then the time of the profile still bounds that of the build.
std::optional<std::int64_t> built_no_later_than(const Module& module, const SymbolSearch& search) {
    if (module.stamp) return module.stamp->modified_ns;
    const auto binary = find_regular_file(module.path, search);
    if (!binary) return module.evidence.profiled_ns;
    return std::min(binary->modified_ns, module.evidence.profiled_ns.value_or(INT64_MAX));
}

std::string readable_line(std::string_view raw) {
    if (raw.ends_with('\r')) raw.remove_suffix(1);
    std::string line;
    for (const char c : raw) line.append(c == '\t' ? 8 - line.size() % 8 : 1, c == '\t' ? ' ' : c);
    return printable(line);
}

}  // namespace

SourceText read_source(const std::string& path, const Module& module, const SymbolSearch& search) {
    const auto file = find_regular_file(path, search);
    if (!file) return {.remark = "not found here; --path-map=OLD=NEW says where it is"};
    if (!looks_like_source(path) || file->size > largest_source)
        return {.remark = "not shown: it does not look like source code"};
    std::ifstream stream{file->path};
    if (!stream) return {.remark = "cannot be read"};

    SourceText text;
    for (std::string line; std::getline(stream, line);) text.lines.push_back(readable_line(line));
    if (file->modified_ns > built_no_later_than(module, search).value_or(INT64_MAX)) {
        text.remark = std::string{"newer than the "} + (module.path == path ? "profile" : "binary") +
                      ", so its lines may have moved";
    }
    return text;
}

}  // namespace mpiprof
