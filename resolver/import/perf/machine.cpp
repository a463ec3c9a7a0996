#include "resolver/import/perf/machine.hpp"

#include <algorithm>

#include "resolver/import/recorded_loads.hpp"

namespace mpiprof::perf {
namespace {

/// The kernel's mapping is called this, followed by the symbol whose address stands in place of its offset.
constexpr std::string_view kernel_name = "[kernel.kallsyms]";

}  // namespace

void Machine::apply(const Record& record) {
    if (record.type == RecordType::mmap || record.type == RecordType::mmap2) {
        const CpuMode mode = cpu_mode(record.misc);
        if (mode == CpuMode::kernel) {
            map_into_kernel(parse_mapping(record));
        } else if (mode <= CpuMode::user && (record.misc & misc::mmap_data) == 0) {
            map_into_process(parse_mapping(record));
        }
    } else if (record.type == RecordType::fork) {
        fork(record);
    } else if (record.type == RecordType::comm) {
        rename(record);
    } else if (record.type == RecordType::kernel_symbol) {
        name_kernel_code(record);
    } else if (record.type == RecordType::build_id) {
        identify_late(parse_build_id(record));
    }
}

AddressSpace& Machine::process(std::uint32_t pid) {
    std::shared_ptr<AddressSpace>& space = processes_[pid];
    if (!space) space = std::make_shared<AddressSpace>();
    return *space;
}

Machine::MapRecord Machine::parse_mapping(const Record& record) {
    Cursor cursor{record.body};
    MapRecord map{.pid = cursor.read<std::uint32_t>()};
    cursor.skip(sizeof(std::uint32_t));  // the thread
    map.mapping.begin = cursor.read<std::uint64_t>();
    map.mapping.end =
        map.mapping.begin + std::min(cursor.read<std::uint64_t>(), UINT64_MAX - map.mapping.begin);
    map.mapping.offset = cursor.read<FileOffset>();
    if (record.type == RecordType::mmap2) {
        constexpr std::size_t identity_size = 24;  // a build-id, or else the device and inode
        Cursor identity{cursor.take(identity_size)};
        if ((record.misc & misc::mmap_build_id) != 0) {
            const auto size = identity.read<std::uint8_t>();
            identity.skip(3);
            map.build_id = format_build_id(identity.take(std::min<std::size_t>(size, identity.remaining())));
        }
        cursor.skip(2 * sizeof(std::uint32_t));  // protection and flags
    }
    map.path = padded_text(cursor.take(cursor.remaining()));
    return map;
}

void Machine::describe(Module& module, const std::string& build_id) const {
    const auto listed = header_.build_ids.find(module.path);
    module.build_id = build_id.empty() && listed != header_.build_ids.end() ? listed->second : build_id;
    module.architecture = header_.architecture;
    module.evidence.profiled_ns = source_.modified_ns;
}

void Machine::map_into_process(MapRecord map) {
    if (is_container_helper(map.path, source_.images)) container_helpers_.insert(map.pid);
    Module module = module_for_mapping(map.path, map.pid);
    describe(module, map.build_id);
    identify_module(module, source_.images, map.pid);
    std::shared_ptr<MappedModule>& mapped = modules_[{module.path, module_identity(module)}];
    if (!mapped) mapped = std::make_shared<MappedModule>(std::move(module));

    const ModuleKind kind = mapped->module().kind;
    if (kind == ModuleKind::vdso) map.mapping.offset = {};  // old kernels give its address
    if (kind == ModuleKind::vdso || kind == ModuleKind::file) {
        mapped->add_extent({map.mapping.offset, map.mapping.end - map.mapping.begin});
    }
    if (source_.keeps_idle_modules) mapped->id(tables_);
    map.mapping.module = mapped;
    if (const auto program = programs_.find(map.pid);
        program != programs_.end() && program->second == nullptr && kind == ModuleKind::file)
        program->second = &mapped->module();
    const std::vector<Mapping> moved = moved_code(map);
    std::shared_ptr<AddressSpace>& space = processes_[map.pid];
    if (space.use_count() > 1) {
        const std::shared_ptr<AddressSpace> inherited =
            std::exchange(space, std::make_shared<AddressSpace>());
        space->map_all(*inherited);
    }
    process(map.pid).map(std::move(map.mapping));
    for (const Mapping& code : moved) process(map.pid).map(code);
}

/// Libraries for huge pages replace code by a copy at the same address, in memory or in a file that they have
/// deleted. perf records no unmapping, so the same could be new code in the place of an unloaded library.
std::vector<Mapping> Machine::moved_code(const MapRecord& map) {
    const Module& module = map.mapping.module->module();
    if (module.kind != ModuleKind::anonymous &&
        !(module.build_id.empty() && module.path.ends_with(" (deleted)")))
        return {};
    std::vector<Mapping> covered = process(map.pid).within(map.mapping.begin, map.mapping.end);
    std::erase_if(covered,
                  [&](const Mapping& code) { return !stays_loaded(code.module->module(), map.pid); });
    return covered;
}

/// No process can unload its program, or the libraries that it started with.
bool Machine::stays_loaded(const Module& module, std::uint32_t pid) const {
    if (const auto program = programs_.find(pid); program != programs_.end() && program->second == &module)
        return true;
    const ProcessImage* const image = last_image(source_.images, pid);
    return image != nullptr && std::ranges::any_of(image->loads, [&](const Load& load) {
               return !load.dlopened && load.path == module.path;
           });
}

/// A BPF program or a trampoline, which lies in no file.
void Machine::name_kernel_code(const Record& record) {
    struct Extent {
        std::uint64_t address;
        std::uint32_t size;
        std::uint16_t type;
        std::uint16_t is_removed;
    };
    Cursor cursor{record.body};
    const auto code = cursor.read<Extent>();
    if (code.is_removed != 0) return;
    const std::string name{padded_text(cursor.take(cursor.remaining()))};
    kernel_.map(
        {.begin = code.address,
         .end = code.address + code.size,
         .module = std::make_shared<MappedModule>(Module{.kind = ModuleKind::unknown, .path = name})});
}

void Machine::map_into_kernel(MapRecord map) {
    Module module{.kind = ModuleKind::kernel,
                  .path = std::string{map.path},
                  .kernel = {.release = header_.kernel_release, .boot_id = source_.boot_id}};
    if (map.path.starts_with(kernel_name)) {
        module.path = kernel_name;
        module.kernel.anchor_symbol = map.path.substr(kernel_name.size());
        module.kernel.anchor_address = RuntimeAddress{value(map.mapping.offset)};
        // A user who may not see the kernel's addresses gets zeros.
        if (map.mapping.end == 0) map.mapping.end = UINT64_MAX;
    }
    describe(module, map.build_id);
    std::shared_ptr<MappedModule>& mapped = modules_[{module.path, module_identity(module)}];
    if (!mapped) mapped = std::make_shared<MappedModule>(std::move(module));
    map.mapping.module = mapped;
    kernel_.map(std::move(map.mapping));
}

void Machine::fork(const Record& record) {
    struct Family {
        std::uint32_t pid;
        std::uint32_t parent_pid;
        std::uint32_t tid;
        std::uint32_t parent_tid;
    };
    const auto child = Cursor{record.body}.read<Family>();
    thread_names_[child.tid] = std::string{thread_names_[child.parent_tid]};
    if (child.pid == child.parent_pid) return;
    // For a process that ran before perf did, the mappings follow.
    const bool inherits = (record.misc & misc::fork_exec) == 0;
    processes_[child.pid] = inherits ? processes_[child.parent_pid] : nullptr;
    programs_.erase(child.pid);
    if (const auto program = programs_.find(child.parent_pid); inherits && program != programs_.end())
        programs_.emplace(child.pid, program->second);
    container_helpers_.erase(child.pid);
    if (inherits && serves_container(child.parent_pid)) container_helpers_.insert(child.pid);
}

void Machine::rename(const Record& record) {
    Cursor cursor{record.body};
    const auto pid = cursor.read<std::uint32_t>();
    const auto tid = cursor.read<std::uint32_t>();
    thread_names_[tid] = padded_text(cursor.take(cursor.remaining()));
    if ((record.misc & misc::comm_exec) == 0) return;
    processes_.erase(pid);
    programs_[pid] = nullptr;
    container_helpers_.erase(pid);
}

/// In a pipe, perf inject gives a build-id just before the first sample that needs it.
void Machine::identify_late(const BuildIdRecord& entry) {
    auto known = modules_.lower_bound({std::string{entry.path}, ""});
    for (; known != modules_.end() && known->first.first == entry.path; ++known) {
        known->second->set_build_id(entry.build_id);
    }
}

}  // namespace mpiprof::perf
