// What an importer asks where functions begin and end, since it opens no ELF file itself.
#pragma once

#include <optional>

#include "resolver/model/module.hpp"

namespace mpiprof {

class Outliner {
public:
    virtual ~Outliner() = default;

    /// The function that probably holds this address. Safe from several threads.
    virtual std::optional<AddressRange> around(const Module& module, ElfAddress address) const = 0;
};

}  // namespace mpiprof
