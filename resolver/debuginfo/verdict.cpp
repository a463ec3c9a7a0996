#include "resolver/debuginfo/verdict.hpp"

#include <libdeflate.h>
#include <sys/stat.h>

#include "resolver/debuginfo/build_id.hpp"
#include "resolver/debuginfo/code_layout.hpp"
#include "resolver/debuginfo/entry_check.hpp"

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
                                  : "neither build-id nor debuglink ties it to the code");
}

Verdict judge_against_stamp(const FileStamp& stamp, const ElfFile& file) {
    if (!file.has_code()) return refuse("neither build-id nor debuglink ties it to the code");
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
    if (module.kind != ModuleKind::file) return refuse("the profile holds no build-id to check it by");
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

}  // namespace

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
        return refuse("it is for another processor");
    }
    if (wanted.code != nullptr || !wanted.build_id.empty()) return judge_against_code(wanted, lead, file);
    if (module.stamp) return judge_against_stamp(*module.stamp, file);
    return judge_against_evidence(module, lead, file);
}

bool is_newer_than_profile(const Module& module, const std::string& path) {
    const auto written = modification_time_ns(path);
    return written && module.evidence.profiled_ns && *written > *module.evidence.profiled_ns;
}

}  // namespace mpiprof
