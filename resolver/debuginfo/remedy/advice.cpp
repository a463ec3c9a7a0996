#include "resolver/debuginfo/remedy/advice.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>

#include "resolver/debuginfo/found_by.hpp"
#include "wrappers/message/words.hpp"

namespace mpiprof {
namespace {

bool has_lines(const ModuleFiles& files) {
    return files.debug && files.debug->has_dwarf();
}

bool is_at_own_path(const Candidate& candidate) {
    return candidate.found_by == by_own_path || candidate.found_by == by_sysroot;
}

/// A refused file that the user put forward as this module, most likely because it has symbols.
const Candidate* offered_rebuild(const ModuleFiles& files) {
    const auto found = std::ranges::find_if(files.candidates, [&](const Candidate& candidate) {
        return !is_at_own_path(candidate) && std::ranges::count(files.other_builds, candidate.path) > 0;
    });
    return found != files.candidates.end() ? &*found : nullptr;
}

/// A refused file that stands where the module stood.
const Candidate* replacement(const ModuleFiles& files) {
    const auto found = std::ranges::find_if(files.candidates, [](const Candidate& candidate) {
        std::error_code ignored;
        return is_at_own_path(candidate) && !candidate.accepted &&
               std::filesystem::exists(candidate.path, ignored);
    });
    return found != files.candidates.end() ? &*found : nullptr;
}

std::string rerun_with(const Module& module, const std::string& rebuild) {
    const bool is_library = base_name(module.path).find(".so") != std::string_view::npos;
    return is_library ? "run the job again on that build: mpiprof --lib " + shell_quote(rebuild) + " ..."
                      : "run the job again with " + shell_quote(rebuild);
}

std::string bring_the_file(const Module& module) {
    return fmt::format("copy {} from where it ran, as it was then, into a folder, and add --debug-dir FOLDER",
                       shell_quote(module.path));
}

std::string one_or_other(const std::string& first, const std::string& second) {
    return first.empty() || second.empty() ? first + second : first + "\nor " + second;
}

std::string package_for(const Module& module, const ModuleFiles& files, Distribution* distribution) {
    if (distribution == nullptr) return "";
    if (!files.code) return files.debug ? "" : distribution->package_for_build(module.build_id);
    const bool is_installed = std::ranges::any_of(files.candidates, [](const Candidate& candidate) {
        return candidate.accepted && is_at_own_path(candidate);
    });
    return is_installed ? distribution->package_for_file(module.path, files.code->build_id())
                        : distribution->package_for_build(files.code->build_id());
}

std::string remedy_for_file(const Module& module, const ModuleFiles& files, Distribution* distribution) {
    if (!files.code) {
        if (has_lines(files) && !files.segments.empty()) return "";
        const std::string again = replacement(files) != nullptr ? "profile again: the file has changed" : "";
        return one_or_other(one_or_other(package_for(module, files, distribution), again),
                            bring_the_file(module));
    }
    if (has_lines(files)) return "";

    const Candidate* const rebuild = offered_rebuild(files);
    const std::string rerun = rebuild != nullptr ? rerun_with(module, rebuild->path) : "";
    const std::string package = package_for(module, files, distribution);
    if (!package.empty() || !rerun.empty()) return one_or_other(package, rerun);
    return one_or_other(distribution == nullptr
                            ? "add --thorough, which searches further also for code that costs little"
                            : "",
                        "add --debug-dir FOLDER with its unstripped build or its debug file\n"
                        "or --match-with FILE with another build that has symbols, or its static archive");
}

}  // namespace

std::vector<Problem> refusal_warnings(const Module& module, const ModuleFiles& files) {
    std::vector<Problem> warnings;
    if (const Candidate* const changed = replacement(files);
        changed != nullptr && !files.code && !files.debug) {
        warnings.push_back({.what = changed->path + " gives no names: " + changed->reason,
                            .cause = "it cannot be taken for the file that was profiled",
                            .remedy = one_or_other("profile again", bring_the_file(module))});
    }
    if (const Candidate* const rebuild = offered_rebuild(files); rebuild != nullptr && !has_lines(files)) {
        warnings.push_back(
            {.what = fmt::format("{} cannot name the addresses of {}: {}", rebuild->path, module.path,
                                 rebuild->reason),
             .cause =
                 "it is another build, as after a rebuild with -g, and its functions lie at other addresses",
             .remedy = rerun_with(module, rebuild->path)});
    }
    if (const auto link =
            has_lines(files) && !files.supplement ? files.debug->supplement_link() : std::nullopt) {
        warnings.push_back(
            {.what = fmt::format("{} lacks its dwz file {}", files.debug->path(), link->path),
             .cause = "the names of inlined functions and of source files may be missing",
             .remedy = "add the package or folder that holds it, with --package or --debug-dir"});
    }
    return warnings;
}

std::string naming_remedy(const Module& module, const ModuleFiles& files, Distribution* distribution) {
    switch (module.kind) {
        case ModuleKind::file: return remedy_for_file(module, files, distribution);
        case ModuleKind::kernel:
            if (files.debug) return "";
            return one_or_other(
                "report on the machine that was profiled, as a user who may read /proc/kallsyms",
                module.build_id.empty() || distribution == nullptr
                    ? ""
                    : distribution->package_for_kernel(module.kernel.release));
        case ModuleKind::vdso:
            return files.code || module.build_id.empty() ? ""
                                                         : "report on a machine that runs the same kernel";
        case ModuleKind::anonymous:
            return "have the JIT compiler write /tmp/perf-PID.map, as `python -X perf` and `node --perf-basic-prof` do";
        case ModuleKind::unknown: break;
    }
    return "";
}

}  // namespace mpiprof
