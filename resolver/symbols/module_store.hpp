// Opens each module once, on first use, for the unwinder and the symbolizer alike.
#pragma once

#include <memory>

#include "resolver/debuginfo/file_finder.hpp"

namespace mpiprof {

class FileSymbolizer;

class ModuleStore {
public:
    explicit ModuleStore(const SymbolSearch& search, Progress& progress = Progress::silent());
    ~ModuleStore();

    /// Safe from several threads. Modules of one identity share one answer, which lives as long as the store.
    const ModuleFiles& files(const Module& module, Reach reach);

    /// The symbolizer that was kept for the module, with all that it has read and matched; else a new one,
    /// which is kept. Each is for one thread at a time.
    std::shared_ptr<FileSymbolizer> symbolizer(const Module& module);
    void keep(const Module& module, std::shared_ptr<FileSymbolizer> symbolizer);

    const FileFinder& finder() const;
    const SymbolSearch& search() const;
    Progress& progress() const;

private:
    struct State;
    std::unique_ptr<State> state_;
};

}  // namespace mpiprof
