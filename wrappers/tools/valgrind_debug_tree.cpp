#include <cstdlib>
#include <map>
#include <set>

#include "wrappers/inject/runtime/freestanding/elf_view.hpp"
#include "wrappers/inject/runtime/freestanding/system_call.hpp"
#include "wrappers/loader/library_file.hpp"
#include "wrappers/loader/loader_setup.hpp"
#include "wrappers/message/problem.hpp"
#include "wrappers/tools/valgrind.hpp"

namespace mpiprof {
namespace {

namespace fs = std::filesystem;

struct DebugCandidate {
    std::string build_id;
    int worth = 0;  ///< 2 with lines, 1 with symbols, else 0
    fs::path file;
};

/// Linkers and objcopy put the names of the sections at the end, before their headers.
int debug_worth(std::string_view bytes) {
    using namespace std::string_view_literals;
    constexpr std::size_t tail_size = 64 << 10;
    if (bytes.size() > tail_size) bytes.remove_prefix(bytes.size() - tail_size);
    if (bytes.find("debug_line\0"sv) != std::string_view::npos) return 2;
    return bytes.find(".symtab\0"sv) != std::string_view::npos ? 1 : 0;
}

DebugCandidate examine_object(const fs::path& file) {
    const RawMapping mapping{file.c_str()};
    const std::string build_id{ElfView::of_file(mapping.bytes()).build_id().view()};
    return {build_id, build_id.empty() ? 0 : debug_worth(mapping.bytes()), file};
}

template <class Iterator, class Visit>
void for_each_object(const fs::path& folder, const Visit& visit) {
    std::error_code error;
    for (Iterator entry{folder, fs::directory_options::skip_permission_denied, error};
         !error && entry != Iterator{}; entry.increment(error)) {
        std::error_code dangling;
        if (entry->is_regular_file(dangling)) visit(examine_object(entry->path()));
    }
}

std::set<fs::path> likely_folders(const fs::path& program, const Environment& environment) {
    std::set<fs::path> folders{real_path("."), fs::path{real_path(program)}.parent_path()};
    // Behind a script, libc's folder is all that is known of the system's.
    for (const fs::path& user : {program, fs::path{"/bin/sh"}}) {
        for (const Dependency& dependency : list_dependencies(user, environment)) {
            if (!dependency.path.empty()) folders.insert(fs::path{real_path(dependency.path)}.parent_path());
        }
    }
    for (const std::string& folder : split_library_path(environment.get("LD_LIBRARY_PATH").value_or(""))) {
        folders.insert(real_path(folder));
    }
    return folders;
}

}  // namespace

fs::path make_debug_tree_root() {
    std::error_code unusable;
    const fs::path temporary = fs::temp_directory_path(unusable);
    std::string root = (unusable ? "/tmp" : temporary) / "mpiprof-debug.XXXXXX";
    if (mkdtemp(root.data()) != nullptr) return root;
    throw Error{{.what = "cannot make a temporary folder for valgrind: " + system_message(errno),
                 .remedy = "set TMPDIR to a writable folder"}};
}

void fill_debug_tree(const fs::path& root, std::span<const std::string> debug_dirs, const fs::path& program,
                     const Environment& environment) {
    std::map<std::string, DebugCandidate> best;
    for (const std::string& folder : debug_dirs) {
        for_each_object<fs::recursive_directory_iterator>(folder, [&](const DebugCandidate& found) {
            if (found.worth > best[found.build_id].worth) best[found.build_id] = found;
        });
    }
    for (const fs::path& folder : likely_folders(program, environment)) {
        for_each_object<fs::directory_iterator>(folder, [&](const DebugCandidate& object) {
            const auto match = best.find(object.build_id);
            if (match == best.end() || match->second.worth <= object.worth) return;
            const fs::path link = root.string() + real_path(object.file);
            std::error_code ignored;
            fs::create_directories(link.parent_path(), ignored);
            fs::create_symlink(match->second.file, link, ignored);
        });
    }
}

}  // namespace mpiprof
