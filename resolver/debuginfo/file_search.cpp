#include "resolver/debuginfo/file_search.hpp"

#include <libdeflate.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>

#include "resolver/debuginfo/identity.hpp"

namespace mpiprof {
namespace {

using Trust = Verdict::Trust;

Verdict refuse(std::string reason) {
    return {Trust::refused, std::move(reason)};
}

std::optional<std::int64_t> modification_time_ns(const std::string& path) {
    struct stat status {};
    if (stat(path.c_str(), &status) != 0) return std::nullopt;
    return status.st_mtim.tv_sec * 1'000'000'000 + status.st_mtim.tv_nsec;
}

/// Whether the file was written after the profile, and so cannot have run in it.
bool is_newer_than_profile(const Module& module, const std::string& path) {
    const auto written = modification_time_ns(path);
    return written && module.evidence.profiled_ns && *written > *module.evidence.profiled_ns;
}

bool has_crc(const ElfFile& file, std::uint32_t crc) {
    return libdeflate_crc32(0, file.image().data(), file.image().size()) == crc;
}

/// For a file that does not carry the wanted build-id, but may have another tie to the code that ran.
Verdict judge_against_code(const Wanted& wanted, const Lead& lead, const ElfFile& file) {
    const bool ids_differ = !wanted.build_id.empty() && !file.build_id().empty();
    if (wanted.code != nullptr && same_code(*wanted.code, file)) {
        return {Trust::as_code, ids_differ ? "build-id differs, but the code is byte for byte the same"
                                           : "the code is byte for byte the same"};
    }
    if (ids_differ) return refuse("build-id differs");
    if (lead.crc) {
        return has_crc(file, *lead.crc) ? Verdict{Trust::as_code, "the debuglink's CRC matches"}
                                        : refuse("the debuglink's CRC differs");
    }
    if (!wanted.build_id.empty()) return refuse("it has no build-id, and the file that ran has one");
    return refuse(file.has_code() ? "the code differs"
                                  : "it has no build-id or debuglink that shows it belongs to the code");
}

Verdict judge_against_stamp(const FileStamp& stamp, const ElfFile& file) {
    if (!file.has_code()) return refuse("it has no build-id or debuglink that shows it belongs to the code");
    if (stamp.code_hash != 0) {
        return hash_code(file) == stamp.code_hash ? Verdict{Trust::verified, "same code hash"}
                                                  : refuse("code hash differs");
    }
    if (file.image().size() == stamp.size && modification_time_ns(file.path()) == stamp.modified_ns) {
        return {Trust::verified, "same size and time"};
    }
    return refuse("size or time differs");
}

Verdict judge_against_evidence(const Module& module, const Lead& lead, const ElfFile& file) {
    if (module.kind != ModuleKind::file) return refuse("the profile has no build-id to compare with");
    if (!fits_mappings(file, module.evidence.extents)) {
        return refuse("its code has another size or offset than the profile's mapping");
    }
    EntryCheck entries = check_entries(file, module.evidence.entries);
    if (!entries.contradiction.empty()) return refuse(std::move(entries.contradiction));
    if (lead.claim == Lead::Claim::original && is_newer_than_profile(module, lead.path)) {
        return refuse("it was written after the profile");
    }
    return {Trust::unverified, "the profile holds no build-id, and nothing in it contradicts this file"};
}

/// Whether a file may name the module's addresses. Against any contrary evidence it may not.
Verdict judge(const Wanted& wanted, const Lead& lead, const ElfFile& file) {
    const Module& module = wanted.module;
    if (lead.claim == Lead::Claim::embedded) return {Trust::as_code, "part of the file that ran"};
    if (same_build_id(module.build_id, file.build_id())) return {Trust::verified, "same build-id"};
    if (same_build_id(wanted.build_id, file.build_id())) return {Trust::as_code, "same build-id"};
    if (file.kind() != ElfKind::executable && file.kind() != ElfKind::shared_object) {
        return refuse("it is neither a program nor a shared library");
    }
    const Architecture ran_on = wanted.code != nullptr ? wanted.code->architecture() : module.architecture;
    if (ran_on != Architecture::unknown && ran_on != file.architecture()) {
        return refuse("it is for another kind of processor");
    }
    if (wanted.code != nullptr || !wanted.build_id.empty()) return judge_against_code(wanted, lead, file);
    if (module.stamp) return judge_against_stamp(*module.stamp, file);
    return judge_against_evidence(module, lead, file);
}

int richness(const ElfFile* file) {
    if (file == nullptr) return 0;
    return (file->has_dwarf() ? 2 : 0) + (file->has_symbol_table() ? 1 : 0);
}

bool is_same_file(const std::string& one, const std::string& other) {
    std::error_code ignored;
    return one == other || std::filesystem::equivalent(one, other, ignored);
}

}  // namespace

std::shared_ptr<const ElfFile> OpenedFiles::open(const std::string& path) {
    struct stat status {};
    if (stat(path.c_str(), &status) != 0) return ElfFile::open(path);  // which says why it cannot
    const Version version{path, status.st_ino,
                          status.st_ctim.tv_sec * 1'000'000'000 + status.st_ctim.tv_nsec};
    {
        const std::lock_guard lock{mutex_};
        if (std::shared_ptr<const ElfFile> known = files_[version].lock()) return known;
    }
    std::shared_ptr<const ElfFile> file = ElfFile::open(path);  // unlocked: a file server may be slow
    const std::lock_guard lock{mutex_};
    files_[version] = file;
    return file;
}

FileSearch::FileSearch(const Module& module, const SymbolSearch& search, OpenedFiles& originals)
    : wanted_{.module = module, .search = search}, originals_{originals} {
    if (!build_id_spellings(module.build_id).empty()) wanted_.build_id = module.build_id;
}

/// Notes the lead as a candidate. Returns its trial if there is a file to check.
FileSearch::Trial* FileSearch::open(const Lead& lead) {
    if (!lead.failure.empty()) {
        trials_.push_back({.lead = lead, .verdict = {.reason = lead.failure}});
        return nullptr;
    }
    const std::error_code error{lead.image || access(lead.path.c_str(), F_OK) == 0 ? 0 : errno,
                                std::generic_category()};
    if (error && lead.claim == Lead::Claim::guess) return nullptr;

    const auto is_known = [&](const Trial& trial) { return is_same_file(trial.lead.path, lead.path); };
    if (const auto known = std::ranges::find_if(trials_, is_known); known != trials_.end()) {
        const bool is_news = lead.crc && !known->lead.crc && known->file && !known->verdict.accepted();
        if (is_news) known->lead.crc = lead.crc;
        return is_news ? &*known : nullptr;
    }

    Trial& trial = trials_.emplace_back(Trial{.lead = lead, .file = lead.image});
    if (error) {
        const bool is_absent = error.value() == ENOENT || error.value() == ENOTDIR;
        trial.verdict.reason = is_absent ? "it does not exist" : error.message();
    } else if (!trial.file) {
        try {
            const bool is_original = lead.claim == Lead::Claim::original;
            trial.file = is_original ? originals_.open(lead.path) : ElfFile::open(lead.path);
        } catch (const Error& unreadable) {
            trial.verdict.reason = unreadable.problem().what;
        }
    }
    return trial.file ? &trial : nullptr;
}

/// A copy's time means little, unless it is the same build that replaced the original after the profile.
bool FileSearch::is_late_build(const Trial& trial) const {
    const auto is_late = [&](const Trial& one) {
        return is_newer_than_profile(wanted_.module, one.lead.path);
    };
    return is_late(trial) && std::ranges::any_of(trials_, [&](const Trial& other) {
               return other.lead.claim == Lead::Claim::original && other.file && is_late(other) &&
                      (same_build_id(other.file->build_id(), trial.file->build_id()) ||
                       same_code(*other.file, *trial.file));
           });
}

void FileSearch::decide(Trial& trial) {
    trial.verdict = judge(wanted_, trial.lead, *trial.file);
    if (trial.verdict.trust == Verdict::Trust::unverified && is_late_build(trial)) {
        trial.verdict = {.reason = "it was written after the profile"};
    }
    if (!trial.verdict.accepted()) return;

    files_.verified |= trial.verdict.trust == Verdict::Trust::verified;
    if (wanted_.build_id.empty()) wanted_.build_id = trial.file->build_id();
    if (richness(trial.file.get()) > richness(debug())) files_.debug = trial.file;
    if (files_.code || !trial.file->has_code()) return;

    files_.code = trial.file;
    wanted_.code = trial.file.get();
    // Only now can a file that was refused for its identity be compared with the code that ran.
    if (!files_.verified) return;
    for (Trial& earlier : trials_) {
        if (earlier.file && !earlier.verdict.accepted()) decide(earlier);
    }
}

void FileSearch::consider(const Leads& leads) {
    for (const Lead& lead : leads) {
        if (is_complete()) return;
        if (Trial* const trial = open(lead)) decide(*trial);
    }
}

bool FileSearch::consider_supplement(const Leads& leads, const std::string& build_id) {
    for (Lead lead : leads) {
        lead.found_by = "dwz file, " + lead.found_by;
        Trial* const trial = open(lead);
        if (trial == nullptr) continue;
        if (trial->file->build_id() == build_id) {
            trial->verdict = {Verdict::Trust::as_code, "same build-id"};
            files_.supplement = trial->file;
            return true;
        }
        trial->verdict.reason = "build-id differs";
    }
    return false;
}

/// A file that cannot name addresses, but whose functions can be matched with those that ran.
bool FileSearch::is_other_build(const Trial& trial) const {
    if (!trial.file || trial.verdict.accepted()) return false;
    if (!trial.file->has_code() || !trial.file->has_symbol_table()) return false;
    return !files_.code || (files_.code->architecture() == trial.file->architecture() &&
                            files_.code->dynamic_info().soname == trial.file->dynamic_info().soname);
}

ModuleFiles FileSearch::conclude() && {
    const Module& module = wanted_.module;
    if (!module.segments.empty()) {
        files_.segments = module.segments;
    } else if (files_.code) {
        files_.segments.assign(files_.code->segments().begin(), files_.code->segments().end());
    } else if (files_.debug) {
        files_.segments = segments_from_mappings(*files_.debug, module.evidence.extents);
    }
    for (const Trial& trial : trials_) {
        files_.candidates.push_back(
            {trial.lead.path, trial.lead.found_by, trial.verdict.accepted(), trial.verdict.reason});
        if (is_other_build(trial)) files_.other_builds.push_back(trial.lead.path);
    }
    return std::move(files_);
}

}  // namespace mpiprof
