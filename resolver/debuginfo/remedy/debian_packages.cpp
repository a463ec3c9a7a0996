#include "resolver/debuginfo/remedy/debian_packages.hpp"

#include <algorithm>
#include <cstring>
#include <filesystem>

#include "resolver/bytes/mapped_file.hpp"
#include "resolver/debuginfo/archive_reader.hpp"
#include "wrappers/message/problem.hpp"
#include "wrappers/message/words.hpp"

namespace mpiprof {
namespace {

constexpr std::size_t npos = std::string_view::npos;

std::vector<std::filesystem::path> sorted_files(const std::string& folder) {
    std::vector<std::filesystem::path> files;
    std::error_code error;
    for (std::filesystem::directory_iterator file{folder, error}; !error && file != end(file);
         file.increment(error)) {
        files.push_back(file->path());
    }
    std::ranges::sort(files);
    return files;
}

std::optional<MappedFile> map_if_readable(const std::string& path) {
    try {
        return MappedFile{path};
    } catch (const Error&) {
        return std::nullopt;
    }
}

/// Several times faster than string_view::find on these lists, where every line looks like a beginning.
std::size_t find_text(std::string_view text, std::string_view part, std::size_t from = 0) {
    const void* const found = memmem(text.data() + from, text.size() - from, part.data(), part.size());
    return found != nullptr ? static_cast<std::size_t>(static_cast<const char*>(found) - text.data()) : npos;
}

/// A stanza describes one package, and ends in an empty line.
std::string_view stanza_around(std::string_view text, std::size_t position) {
    const std::size_t before = text.rfind("\n\n", position);
    const std::size_t begin = before == npos ? 0 : before + 2;
    return text.substr(begin, text.find("\n\n", begin) - begin);
}

std::string stanza_field(std::string_view stanza, const std::string& key) {
    for (const std::string_view line : split(stanza, '\n')) {
        if (line.starts_with(key + ": ")) return std::string{line.substr(key.size() + 2)};
    }
    return "";
}

DebianPackage parse_stanza(std::string_view stanza) {
    const std::string name = stanza_field(stanza, "Package");
    const std::string source = stanza_field(stanza, "Source");
    const std::string section = stanza_field(stanza, "Section");
    return {.name = name,
            .version = stanza_field(stanza, "Version"),
            .architecture = stanza_field(stanza, "Architecture"),
            .source = source.empty() ? name : source.substr(0, source.find(' ')),
            .component = section.find('/') == npos ? "main" : section.substr(0, section.find('/'))};
}

/// The stanzas of an apt list that name build-ids. The list is too large to hold.
std::string debug_stanzas_of(Bytes list) {
    constexpr std::string_view key = "\nBuild-Ids: ";
    std::string stanzas;
    std::string pending;
    ArchiveReader reader{list, ArchiveReader::Content::stream};
    for (bool more = reader.next().has_value(); more;) {
        const std::string_view piece = as_text(reader.read());
        more = !piece.empty();
        pending += piece;
        const std::size_t whole = more ? pending.rfind("\n\n") : pending.size();
        if (whole == npos) continue;
        const std::string_view text = std::string_view{pending}.substr(0, whole);
        for (std::size_t at = find_text(text, key); at != npos; at = find_text(text, key, at + 1)) {
            stanzas.append(stanza_around(text, at)).append("\n\n");
        }
        pending.erase(0, whole);
    }
    return stanzas;
}

}  // namespace

void DebianPackages::read_file_lists() {
    owners_.emplace();
    for (const std::filesystem::path& path : sorted_files(root_ + "/var/lib/dpkg/info")) {
        const auto list = path.extension() == ".list" ? map_if_readable(path) : std::nullopt;
        if (!list) continue;
        for (const std::string_view file : split(as_text(list->bytes()), '\n')) {
            if (file.starts_with("/usr/share/") || file.starts_with("/usr/include/")) continue;
            const std::string_view name = base_name(file);
            const bool may_be_code =
                name.find('.') == npos || name.find(".so") != npos || file.find("bin/") != npos;
            if (may_be_code) owners_->emplace(file, path.stem());
        }
    }
}

std::optional<DebianPackage> DebianPackages::owner_of(const std::string& path) {
    if (!owners_) read_file_lists();
    // Since /lib became a link to /usr/lib, dpkg may know a file by either path.
    auto owner = owners_->find(path);
    if (owner == owners_->end())
        owner = owners_->find(path.starts_with("/usr/") ? path.substr(4) : "/usr" + path);
    const auto status = map_if_readable(root_ + "/var/lib/dpkg/status");
    if (owner == owners_->end() || !status) return std::nullopt;

    const std::string_view text = as_text(status->bytes());
    const std::string& qualified = owner->second;
    const std::string key = "Package: " + qualified.substr(0, qualified.find(':')) + '\n';
    for (std::size_t at = find_text(text, key); at != npos; at = find_text(text, key, at + 1)) {
        DebianPackage package = parse_stanza(stanza_around(text, at));
        if (qualified == package.name || qualified == package.name + ':' + package.architecture)
            return package;
    }
    return std::nullopt;
}

void DebianPackages::read_apt_lists() {
    debug_stanzas_.emplace();
    for (const std::filesystem::path& path : sorted_files(root_ + "/var/lib/apt/lists")) {
        const std::string name = path.filename();
        const bool is_list = name.find("_Packages") != npos && !name.ends_with("Index");
        try {
            if (const auto list = is_list ? map_if_readable(path) : std::nullopt) {
                *debug_stanzas_ += debug_stanzas_of(list->bytes());
            }
        } catch (const MalformedInput&) {
            continue;  // an empty or damaged list offers nothing, and apt says so itself
        }
    }
}

std::optional<DebianPackage> DebianPackages::debug_package_for(const std::string& build_id) {
    if (build_id.empty()) return std::nullopt;
    if (!debug_stanzas_) read_apt_lists();
    const std::size_t at = find_text(*debug_stanzas_, ' ' + build_id);
    if (at == npos) return std::nullopt;
    return parse_stanza(stanza_around(*debug_stanzas_, at));
}

}  // namespace mpiprof
