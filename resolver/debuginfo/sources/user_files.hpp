// The files of --debug-dir and --package, known by their content and not by their names.
#pragma once

#include <string>
#include <vector>

#include "resolver/debuginfo/source.hpp"
#include "wrappers/message/progress.hpp"

namespace mpiprof {

class UserFiles {
public:
    /// Unpacks the packages and reads the head of every ELF file. Throws an Error.
    UserFiles(const SymbolSearch& search, Progress& progress);

    /// The files with the wanted build-id.
    Leads by_build_id(const Wanted& wanted) const;

    /// The files that may be the module, or another build of it: by name, soname, debuglink or layout.
    Leads by_likeness(const Wanted& wanted) const;

    /// For a module known only from a callgrind profile: the files that have its functions in their places.
    Leads by_functions(const Wanted& wanted) const;

    /// A line in the trail for each package that has nothing for the module.
    Leads useless_packages(const Wanted& wanted) const;

private:
    struct Entry {
        std::string path;
        std::string package;  ///< empty for --debug-dir
        std::string build_id;
        std::string soname;
        std::vector<AddressRange> code;

        Lead lead() const { return {path, package.empty() ? "--debug-dir" : "--package"}; }
    };

    void add_folder(const std::string& folder, const std::string& package, Progress& progress);

    std::vector<Entry> entries_;
};

}  // namespace mpiprof
