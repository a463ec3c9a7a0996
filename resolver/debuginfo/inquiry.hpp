// The search for one module's files: judges each lead once, and keeps the best and the trail of verdicts.
#pragma once

#include <vector>

#include "resolver/debuginfo/file_finder.hpp"
#include "resolver/debuginfo/verdict.hpp"

namespace mpiprof {

class Inquiry {
public:
    Inquiry(const Module& module, const SymbolSearch& search, OpenedFiles& originals);

    const Wanted& wanted() const { return wanted_; }
    const ElfFile* debug() const { return files_.debug.get(); }
    bool has_dwarf() const { return files_.debug && files_.debug->has_dwarf(); }
    bool is_complete() const { return files_.code && has_dwarf(); }

    /// Stops at the lead that completes the search.
    void consider(const Leads& leads);

    /// Takes the first lead that is the dwz file of this build-id, and tells whether one was.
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
