// The profiled machine as perf's records change it: its kernel, and each process's mappings and threads.
#pragma once

#include <map>
#include <memory>
#include <unordered_map>
#include <unordered_set>

#include "resolver/import/address_space.hpp"
#include "resolver/import/perf/file_header.hpp"
#include "resolver/import/recording.hpp"

namespace mpiprof::perf {

class Machine {
public:
    Machine(const ProfileSource& source, const FileHeader& header, Interner& tables)
        : source_{source}, header_{header}, tables_{tables} {}

    /// Follows a mapping, a fork, an exec or a new name. An exit changes nothing: samples may still follow
    /// it.
    void apply(const Record& record);

    AddressSpace& kernel() { return kernel_; }

    /// Both last until the next record is applied.
    AddressSpace& process(std::uint32_t pid);
    const std::string& thread_name(std::uint32_t tid) { return thread_names_[tid]; }

    /// Whether the process only sets up or serves the program's container.
    bool serves_container(std::uint32_t pid) const { return container_helpers_.contains(pid); }

private:
    struct MapRecord {
        std::uint32_t pid = 0;
        Mapping mapping;
        std::string_view path;
        std::string build_id;
    };

    static MapRecord parse_mapping(const Record& record);
    void map_into_process(MapRecord map);
    void map_into_kernel(MapRecord map);
    void name_kernel_code(const Record& record);
    std::vector<Mapping> moved_code(const MapRecord& map);
    bool stays_loaded(const Module& module, std::uint32_t pid) const;
    void fork(const Record& record);
    void rename(const Record& record);
    void identify_late(const BuildIdRecord& entry);
    void describe(Module& module, const std::string& build_id) const;

    const ProfileSource& source_;
    const FileHeader& header_;
    Interner& tables_;
    AddressSpace kernel_;
    std::unordered_map<std::uint32_t, std::shared_ptr<AddressSpace>>
        processes_;  ///< shared until one changes
    std::unordered_map<std::uint32_t, std::string> thread_names_;
    std::unordered_set<std::uint32_t> container_helpers_;
    /// What each process has mapped first since its exec; null until it has.
    std::unordered_map<std::uint32_t, const Module*> programs_;
    std::map<std::pair<std::string, std::string>, std::shared_ptr<MappedModule>>
        modules_;  ///< by path and identity
};

}  // namespace mpiprof::perf
