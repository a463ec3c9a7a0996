// The forced libraries, as the code inside the program sees them.
#pragma once

#include <string_view>

#include "wrappers/inject/runtime/freestanding/elf_view.hpp"
#include "wrappers/inject/runtime/freestanding/process_start.hpp"

namespace mpiprof {

/// A zero byte follows each text.
struct ForcedEntry {
    std::string_view soname;
    std::string_view path;
    std::string_view build_mark;

    explicit operator bool() const { return !path.empty(); }

    /// Whether the object, loaded from `file`, is this library.
    bool is(const ElfView& object, const char* file) const;
};

class ForcedTable {
public:
    /// Empty where the rank forces nothing.
    static ForcedTable read(const ProcessStart& start);

    ForcedEntry with_soname(std::string_view soname) const;

    /// The library that must answer when the loader is asked for `name`: a soname, the same
    /// without its version (libfftw3.so), or the path of a file that has a forced soname.
    ForcedEntry for_request(const char* name) const;

    /// The library that an object loaded from `path` must be.
    ForcedEntry for_object(const ElfView& object, const char* path) const;

private:
    template <class Predicate>
    ForcedEntry find(Predicate matches) const;

    std::string_view bytes_;
};

}  // namespace mpiprof
