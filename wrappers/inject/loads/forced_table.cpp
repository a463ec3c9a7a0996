#include "wrappers/inject/loads/forced_table.hpp"

#include "wrappers/inject/runtime/freestanding/system_call.hpp"
#include "wrappers/rundir/protocol.hpp"

namespace mpiprof {

bool ForcedEntry::is(const ElfView& object, const char* file) const {
    // A stripped copy has the same build-id, and a file rebuilt since the launch has the same path.
    return is_same_file(path.data(), file) && object.build_mark().view() == build_mark;
}

ForcedTable ForcedTable::read(const ProcessStart& start) {
    ForcedTable table;
    if (start.variable(forcing_variable).empty()) return table;
    const PathText file =
        PathText{}.add(start.variable(rank_folder_variable)).add("/").add(forced_table_name);
    table.bytes_ = map_for_good(RawFile{file.c_str(), O_RDONLY});
    return table;
}

template <class Predicate>
ForcedEntry ForcedTable::find(Predicate matches) const {
    constexpr std::string_view zero{"\0", 1};
    for (std::string_view rest = bytes_; !rest.empty();) {
        const ForcedEntry entry{take_until(rest, zero), take_until(rest, zero), take_until(rest, zero)};
        if (matches(entry.soname)) return entry;
    }
    return {};
}

ForcedEntry ForcedTable::with_soname(std::string_view soname) const {
    return find([soname](std::string_view forced) { return forced == soname; });
}

ForcedEntry ForcedTable::for_request(const char* name) const {
    const std::string_view request = name;
    if (bytes_.empty()) return {};
    if (request.find('/') != std::string_view::npos) {
        const RawMapping file{name};
        return for_object(ElfView::of_file(file.bytes()), name);
    }
    if (const ForcedEntry exact = with_soname(request); exact || !request.ends_with(".so")) return exact;
    return find([request](std::string_view forced) {
        return forced.starts_with(request) && forced[request.size()] == '.';
    });
}

ForcedEntry ForcedTable::for_object(const ElfView& object, const char* path) const {
    return with_soname(object.soname().empty() ? file_name_of(path) : object.soname());
}

}  // namespace mpiprof
