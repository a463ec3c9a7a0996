// The search for one module's files. It checks each proposed file once, and keeps the best and all verdicts.
#pragma once

#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "resolver/debuginfo/file_finder.hpp"
#include "resolver/debuginfo/source.hpp"
#include "resolver/elf/elf_file.hpp"

namespace mpiprof {

/// Shares open files between searches: the unwinder and the symbolizer may both ask for a module.
class OpenedFiles {
public:
    /// As ElfFile::open, but a file that is still open and unchanged is shared. Safe from several threads.
    std::shared_ptr<const ElfFile> open(const std::string& path);

private:
    struct Version {
        std::string path;
        std::uint64_t inode;
        std::int64_t changed_ns;

        auto operator<=>(const Version&) const = default;
    };

    std::mutex mutex_;
    std::map<Version, std::weak_ptr<const ElfFile>> files_;
};

struct Verdict {
    enum class Trust {
        refused,
        unverified,  ///< nothing contradicts it, and nothing proves it
        as_code,     ///< it belongs to Wanted::code, and is as sure as that
        verified,
    };

    Trust trust = Trust::refused;
    std::string reason;

    bool accepted() const { return trust != Trust::refused; }
};

class FileSearch {
public:
    FileSearch(const Module& module, const SymbolSearch& search, OpenedFiles& originals);

    const Wanted& wanted() const { return wanted_; }
    const ElfFile* debug() const { return files_.debug.get(); }
    bool has_dwarf() const { return files_.debug && files_.debug->has_dwarf(); }
    bool is_complete() const { return files_.code && has_dwarf(); }

    /// Stops at the lead that completes the search.
    void consider(const Leads& leads);

    /// Takes the first lead that is the dwz file of this build-id, and returns whether there was one.
    bool consider_supplement(const Leads& leads, const std::string& build_id);

    ModuleFiles conclude() &&;

private:
    struct Trial {
        Lead lead;
        std::shared_ptr<const ElfFile> file;  ///< null where it cannot be opened
        Verdict verdict;
    };

    Trial* open(const Lead& lead);
    void decide(Trial& trial);
    bool is_late_build(const Trial& trial) const;
    bool is_other_build(const Trial& trial) const;

    Wanted wanted_;
    OpenedFiles& originals_;
    ModuleFiles files_;
    std::vector<Trial> trials_;
};

}  // namespace mpiprof
