// The LD_AUDIT library: sees each step of the loader's search, redirects forced libraries and
// records every load. It asks for no symbol bindings, so calls run at full speed.
#include <link.h>

#include "wrappers/inject/loads/load_log.hpp"
#include "wrappers/rundir/protocol.hpp"

// NOLINTNEXTLINE(bugprone-reserved-identifier): the linker's name for this library's own ELF header
extern "C" [[gnu::visibility("hidden")]] const Elf64_Ehdr __ehdr_start;

namespace mpiprof {
namespace {

constexpr std::uint64_t default_static_tls = 512;

constinit LoadLog load_log;
constinit bool recording = false;
constinit const Elf64_auxv_t* auxiliary_vector = nullptr;
constinit SearchSeen last_search;
constinit bool starting = true;  ///< until the program's own libraries are all loaded
constinit std::uint64_t tls_needed = 0;

std::uint64_t auxiliary_value(std::uint64_t type) {
    for (const Elf64_auxv_t* entry = auxiliary_vector; entry->a_type != AT_NULL; ++entry) {
        if (entry->a_type == type) return entry->a_un.a_val;
    }
    return 0;
}

[[gnu::constructor]] void start_auditor(int /*count*/, char** arguments, char** environment) {
    char** end = environment;
    while (*end != nullptr) ++end;
    auxiliary_vector = reinterpret_cast<const Elf64_auxv_t*>(end + 1);
    recording = load_log.open({.arguments = arguments,
                               .environment = environment,
                               .executed = reinterpret_cast<const char*>(auxiliary_value(AT_EXECFN)),
                               .through_loader = auxiliary_value(AT_BASE) == 0},
                              "auditor");
}

using HeaderBuffer = std::array<Elf64_Phdr, 48>;

/// The public part of a link_map does not lead to the program headers, so they come from the file.
ElfView::Headers read_headers(const char* path, HeaderBuffer& buffer) {
    const RawFile file{path, O_RDONLY};
    Elf64_Ehdr header{};
    system_call(SYS_pread64, file.descriptor(), &header, sizeof header, 0);
    const long size =
        system_call(SYS_pread64, file.descriptor(), buffer.data(), sizeof buffer, header.e_phoff);
    if (!is_native(header) || size < header.e_phnum * long{sizeof(Elf64_Phdr)}) return {};
    return {buffer.data(), header.e_phnum};
}

ElfView view_of(const link_map& map, HeaderBuffer& buffer) {
    const auto describes_map = [&map](const ElfView& view) {
        const Elf64_Phdr* dynamic = view.find_header(PT_DYNAMIC);
        return dynamic != nullptr &&
               dynamic->p_vaddr + view.bias() == reinterpret_cast<std::uintptr_t>(map.l_ld);
    };
    if (*map.l_name == '\0' && !load_log.start().through_loader) {
        const auto* headers = reinterpret_cast<const Elf64_Phdr*>(auxiliary_value(AT_PHDR));
        return ElfView::of_loaded({headers, auxiliary_value(AT_PHNUM)}, map.l_addr);
    }
    if (const auto* vdso = reinterpret_cast<const Elf64_Ehdr*>(auxiliary_value(AT_SYSINFO_EHDR))) {
        if (const ElfView view = ElfView::of_loaded(vdso); describes_map(view)) return view;
    }
    const char* path = *map.l_name == '\0' ? load_log.start().program() : map.l_name;
    const ElfView view = ElfView::of_loaded(read_headers(path, buffer), map.l_addr);
    return describes_map(view) ? view : ElfView::of_loaded({}, map.l_addr);
}

std::string_view step_name(unsigned flag) {
    switch (flag) {
        case LA_SER_LIBPATH: return "ld_library_path";
        case LA_SER_RUNPATH: return "tag";
        case LA_SER_CONFIG: return "cache";
        case LA_SER_DEFAULT: return "default";
        default: return "path";
    }
}

std::uint64_t static_tls_granted() {
    std::uint64_t granted = default_static_tls;
    for (std::string_view rest = load_log.start().variable("GLIBC_TUNABLES"); !rest.empty();) {
        std::string_view setting = take_until(rest, ":");
        if (!setting.starts_with(static_tls_tunable)) continue;
        take_until(setting, "=");
        granted = value_of_digits(setting);
    }
    return granted;
}

/// With any auditor, glibc sizes static TLS before it has seen the program's libraries. Nothing
/// of the program has run yet, so where they outgrow it the process starts over with enough.
void make_room_for_tls(const ElfView& library) {
    tls_needed += library.tls_size();
    if (library.tls_size() == 0 || tls_needed + default_static_tls <= static_tls_granted()) return;
    const std::uint64_t room = tls_needed + static_tls_reserve;
    load_log.add_fact("tls_wanted", room);
    load_log.start().restart_with("GLIBC_TUNABLES",
                                  FixedText<64>{}.add(static_tls_tunable).add_number(room).view());
}

/// The loader tells an auditor nothing of itself, but profilers see its code run.
[[gnu::noinline]] void record_auditor() {
    for (std::string_view rest = load_log.start().variable("LD_AUDIT"); !rest.empty();) {
        const std::string_view path = take_until(rest, ":");
        if (file_name_of(path) != auditor_name) continue;
        load_log.add(ElfView::of_loaded(&__ehdr_start), PathText{}.add(path).c_str());
    }
}

}  // namespace
}  // namespace mpiprof

#pragma GCC visibility push(default)

unsigned la_version(unsigned version) {
    // Zero makes the loader drop the auditor without a word.
    return !mpiprof::recording ? 0 : version < LAV_CURRENT ? version : LAV_CURRENT;
}

char* la_objsearch(const char* name, uintptr_t* cookie, unsigned flag) {
    using namespace mpiprof;
    last_search = {step_name(flag), reinterpret_cast<const link_map*>(*cookie)->l_name};
    const ForcedEntry forced = flag == LA_SER_ORIG ? load_log.forced().for_request(name) : ForcedEntry{};
    return const_cast<char*>(forced ? forced.path.data() : name);
}

unsigned la_objopen(link_map* map, Lmid_t /*space*/, uintptr_t* /*cookie*/) {
    using namespace mpiprof;
    static HeaderBuffer buffer;  // a thread that calls dlopen may have a small stack
    const ElfView object = view_of(*map, buffer);
    load_log.add(object, map->l_name, last_search);
    last_search = {};
    if (starting && *map->l_name != '\0') make_room_for_tls(object);
    return 0;
}

void la_activity(uintptr_t* /*cookie*/, unsigned flag) {
    using namespace mpiprof;
    if (flag != LA_ACT_CONSISTENT) return;
    if (starting) {
        record_auditor();
        load_log.add_fact("started", 1);
    }
    starting = false;
    load_log.stop_if_asked();
}

#pragma GCC visibility pop
