#include "resolver/import/loads/search_rule.hpp"

#include <algorithm>
#include <array>

#include "wrappers/message/words.hpp"

namespace mpiprof {
namespace {

std::string folder_of(const std::string& file) {
    return std::filesystem::path{file}.parent_path();
}

std::string normal_folder(std::string_view folder) {
    return (std::filesystem::path{folder.empty() ? "." : folder} / "").lexically_normal();
}

bool tag_reaches(const Load& owner, std::string tag, const Load& load) {
    const std::string origin = folder_of(owner.opened_as.empty() ? owner.path : owner.opened_as);
    for (const std::string_view token : {"$ORIGIN", "${ORIGIN}"}) {
        for (std::size_t at = tag.find(token); at != std::string::npos;
             at = tag.find(token, at + origin.size())) {
            tag.replace(at, token.size(), origin);
        }
    }
    return search_reaches(tag, load.opened_as);
}

/// The first object whose DT_NEEDED names the load; null for what dlopen asked for.
const Load* needing_object(const ProcessImage& image, const Load& load) {
    const std::string_view file_name = base_name(load.opened_as);
    for (const Load& other : image.loads) {
        if (&other == &load) break;
        const auto names_load = [&](const std::string& name) {
            return name == file_name || name == load.opened_as;
        };
        if (std::ranges::any_of(other.needed, names_load)) return &other;
    }
    return nullptr;
}

const Load* requester_of(const ProcessImage& image, const Load& load) {
    if (!image.audited) return needing_object(image, load);
    const auto requester = std::ranges::find(image.loads, load.requester, &Load::opened_as);
    return requester != image.loads.end() && &*requester < &load ? &*requester : nullptr;
}

/// DT_RPATH is inherited from the objects that led to the requester, and in the end from the program.
const Load* rpath_owner(const ProcessImage& image, const Load* requester, const Load& load) {
    const auto reaches = [&load](const Load& owner) {
        return owner.runpath.empty() && !owner.rpath.empty() && tag_reaches(owner, owner.rpath, load);
    };
    if (requester != nullptr && !requester->runpath.empty()) return nullptr;
    for (const Load* owner = requester; owner != nullptr; owner = requester_of(image, *owner)) {
        if (reaches(*owner)) return owner;
    }
    return reaches(image.loads.front()) ? &image.loads.front() : nullptr;
}

FoundBy observed_rule(const ProcessImage& image, const Load& load) {
    if (load.search_step == "ld_library_path") return {SearchRule::ld_library_path};
    if (load.search_step == "cache") return {SearchRule::cache};
    if (load.search_step == "default") return {SearchRule::default_folder};
    if (load.search_step != "tag") return {SearchRule::path};
    const Load* requester = requester_of(image, load);
    if (requester != nullptr && !requester->runpath.empty())
        return {SearchRule::runpath, false, requester->path};
    const Load* owner = rpath_owner(image, requester, load);
    return {SearchRule::rpath, false, owner != nullptr ? owner->path : ""};
}

bool is_preloaded(const ProcessImage& image, const Load& load) {
    const std::string_view name = base_name(load.opened_as);
    if (image.preload.find(name) == std::string::npos) return false;  // a quick way out
    std::string list = image.preload;
    std::ranges::replace(list, ' ', ':');
    return std::ranges::any_of(
        split(list, ':'), [&](std::string_view entry) { return entry == load.opened_as || entry == name; });
}

bool lies_beside_libc(const ProcessImage& image, const Load& load) {
    const auto libc = std::ranges::find(image.loads, "libc.so.6", &Load::soname);
    return libc != image.loads.end() && folder_of(libc->opened_as) == folder_of(load.opened_as);
}

FoundBy inferred_rule(const ProcessImage& image, const Load& load) {
    const Load* needing = requester_of(image, load);
    if (needing != nullptr && std::ranges::count(needing->needed, load.opened_as) > 0)
        return {SearchRule::path};
    // Who called dlopen is not known. Most often it is the program.
    const Load& requester = needing != nullptr ? *needing : image.loads.front();
    if (const Load* owner = rpath_owner(image, &requester, load))
        return {SearchRule::rpath, true, owner->path};
    if (search_reaches(image.library_path, load.opened_as)) return {SearchRule::ld_library_path, true};
    if (tag_reaches(requester, requester.runpath, load)) return {SearchRule::runpath, true, requester.path};
    return {needing != nullptr || lies_beside_libc(image, load) ? SearchRule::cache : SearchRule::path, true};
}

}  // namespace

FoundBy find_rule(const ProcessImage& image, const Load& load) {
    if (load.forced) return {SearchRule::forced};
    if (load.opened_as.empty() || load.soname.starts_with("ld-linux")) return {SearchRule::path};
    if (is_preloaded(image, load)) return {SearchRule::preload};
    return image.audited ? observed_rule(image, load) : inferred_rule(image, load);
}

std::string rule_name(SearchRule rule) {
    constexpr std::array names{"forced",  "preload", "rpath", "ld_library_path", "runpath", "cache",
                               "default", "path",    ""};
    return names.at(static_cast<std::size_t>(rule));
}

std::string describe_rule(const FoundBy& found) {
    constexpr std::array names{"forced",          "LD_PRELOAD", "DT_RPATH",
                               "LD_LIBRARY_PATH", "DT_RUNPATH", "ld.so.cache",
                               "default folder",  "its path",   ""};
    const std::string name = names.at(static_cast<std::size_t>(found.rule));
    return found.tag_owner.empty() ? name : name + " of " + std::string{base_name(found.tag_owner)};
}

bool search_reaches(std::string_view list, const std::string& file) {
    if (list.empty()) return false;
    // In each folder the loader first tries sub-folders for newer processors.
    const std::size_t variant = file.find("/glibc-hwcaps/");
    const std::string folder =
        normal_folder(variant == std::string::npos ? folder_of(file) : file.substr(0, variant));
    return std::ranges::any_of(split(list, ':'),
                               [&](std::string_view entry) { return normal_folder(entry) == folder; });
}

}  // namespace mpiprof
