#include "resolver/debuginfo/inquiry.hpp"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>

#include "resolver/debuginfo/build_id.hpp"
#include "resolver/debuginfo/code_layout.hpp"

namespace mpiprof {
namespace {

int richness(const ElfFile* file) {
    if (file == nullptr) return 0;
    return (file->has_dwarf() ? 2 : 0) + (file->has_symbol_table() ? 1 : 0);
}

bool is_same_file(const std::string& one, const std::string& other) {
    std::error_code ignored;
    return one == other || std::filesystem::equivalent(one, other, ignored);
}

}  // namespace

Inquiry::Inquiry(const Module& module, const SymbolSearch& search, OpenedFiles& originals)
    : wanted_{.module = module, .search = search}, originals_{originals} {
    if (!build_id_spellings(module.build_id).empty()) wanted_.build_id = module.build_id;
}

/// Adds the lead to the trail. Returns its trial where there is a file to judge.
Inquiry::Trial* Inquiry::open(const Lead& lead) {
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

/// A copy's time tells little, unless it is the very build that replaced the original after the profile.
bool Inquiry::is_late_build(const Trial& trial) const {
    const auto is_late = [&](const Trial& one) {
        return is_newer_than_profile(wanted_.module, one.lead.path);
    };
    return is_late(trial) && std::ranges::any_of(trials_, [&](const Trial& other) {
               return other.lead.claim == Lead::Claim::original && other.file && is_late(other) &&
                      (same_build_id(other.file->build_id(), trial.file->build_id()) ||
                       same_code(*other.file, *trial.file));
           });
}

void Inquiry::decide(Trial& trial) {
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

void Inquiry::consider(const Leads& leads) {
    for (const Lead& lead : leads) {
        if (is_complete()) return;
        if (Trial* const trial = open(lead)) decide(*trial);
    }
}

bool Inquiry::consider_supplement(const Leads& leads, const std::string& build_id) {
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
bool Inquiry::is_other_build(const Trial& trial) const {
    if (!trial.file || trial.verdict.accepted()) return false;
    if (!trial.file->has_code() || !trial.file->has_symbol_table()) return false;
    return !files_.code || (files_.code->architecture() == trial.file->architecture() &&
                            files_.code->dynamic_info().soname == trial.file->dynamic_info().soname);
}

ModuleFiles Inquiry::conclude() && {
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
