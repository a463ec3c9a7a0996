#include "wrappers/freestanding/load_log.hpp"

#include "wrappers/freestanding/protocol.hpp"

namespace mpiprof {
namespace {

/// The path of an open file with all links resolved, as the kernel and the profilers show it.
class RealPath {
public:
    RealPath(const RawFile& file, std::string_view otherwise) : view_{otherwise} {
        if (!file.is_open()) return;
        FixedText<40> link;
        link.add("/proc/self/fd/").add_number(static_cast<std::uint64_t>(file.descriptor()));
        const long size = system_call(SYS_readlinkat, AT_FDCWD, link.c_str(), bytes_.data(), bytes_.size());
        if (size > 0) view_ = {bytes_.data(), static_cast<std::size_t>(size)};
    }
    RealPath(const RealPath&) = delete;
    RealPath& operator=(const RealPath&) = delete;

    std::string_view view() const { return view_; }

private:
    std::array<char, PATH_MAX> bytes_{};
    std::string_view view_;
};

bool is_vdso(std::string_view name) {
    return name.starts_with("linux-vdso.so");
}

bool is_mpi_library(std::string_view soname) {
    return soname.starts_with("libmpi.") || soname.starts_with("libmpi_") || soname.starts_with("libmpich");
}

/// Behind a script, --no-run spares the script's own means: a stopped `dirname` would derail it.
bool is_scripts_tool(const ProcessStart& start) {
    const RealPath program{RawFile{start.program(), O_PATH}, start.executed};
    const std::string_view name = file_name_of(program.view());
    std::string_view folder = program.view();
    folder.remove_suffix(name.size());
    return starts_other_programs(name) || lists("/bin/ /sbin/ /usr/bin/ /usr/sbin/", " ", folder);
}

void write_segments(LineWriter& writer, const ElfView& object) {
    writer.key("segments");
    for (const Elf64_Phdr& header : object.headers()) {
        if (header.p_type != PT_LOAD) continue;
        writer.hex(header.p_offset).hex(header.p_vaddr).hex(header.p_filesz);
        writer.text((header.p_flags & PF_X) != 0 ? "x" : "-");
    }
}

void write_needs(LineWriter& writer, const ElfView& object) {
    writer.key("needs");
    for (const Elf64_Dyn& entry : object.dynamic()) {
        if (entry.d_tag == DT_NEEDED) writer.text(object.text_of(&entry));
    }
}

}  // namespace

void write_load(LineWriter& writer, const ElfView& object, std::string_view name, const char* file) {
    const RawFile handle{is_vdso(name) ? "" : file, O_PATH};
    const struct stat status = handle.status();
    const auto build_id = object.build_id();
    writer.key("load").text(RealPath{handle, is_vdso(name) ? "[vdso]" : file}.view());
    writer.text(object.soname()).text(build_id.view()).hex(object.bias());
    writer.number(static_cast<std::uint64_t>(status.st_size));
    writer.number(static_cast<std::uint64_t>(status.st_mtim.tv_sec * 1'000'000'000 + status.st_mtim.tv_nsec));
    writer.hex(build_id.view().empty() ? object.code_hash() : 0).text(name);
    writer.text(object.text_of(object.find_dynamic(DT_RPATH)))
        .text(object.text_of(object.find_dynamic(DT_RUNPATH)));
    write_segments(writer, object);
}

bool LoadLog::open(const ProcessStart& start, std::string_view witness) {
    // The folder is copied: programs reuse the environment's memory for their process title.
    if (folder_.add(start.variable(rank_folder_variable)).view().empty() || start.is_profilers_own())
        return false;
    start_ = start;
    witness_ = witness;
    forced_ = ForcedTable::read(folder_.view());
    const std::string_view stop = start.variable(stop_variable);
    may_stop_ = !stop.empty();
    must_stop_ = stop == stop_at_once || (may_stop_ && !is_scripts_tool(start));
    return true;
}

void LoadLog::introduce(LineWriter& writer) {
    const long pid = system_call(SYS_getpid);
    if (pid == pid_) return;
    writer.key("image")
        .text(RealPath{RawFile{start_.program(), O_PATH}, start_.executed}.view())
        .text(witness_);
    if (pid_ == 0) {
        writer.text(start_.variable("LD_LIBRARY_PATH")).text(start_.variable("LD_PRELOAD"));
    } else {
        writer.key("forked_from").number(static_cast<std::uint64_t>(pid_));
    }
    pid_ = pid;
}

void LoadLog::add(const ElfView& object, const char* name, const SearchSeen& search) {
    const bool is_program = *name == '\0';
    const ForcedEntry forced = is_program ? ForcedEntry{} : forced_.for_object(object, name);
    const bool violated = forced && !forced.is(object, name);
    {
        LineWriter writer{file().c_str()};
        introduce(writer);
        write_load(writer, object, name, is_program ? start_.program() : name);
        if (!search.step.empty()) writer.key("found").text(search.step).text(search.requester);
        if (witness_ == "recorder") write_needs(writer, object);
        if (forced) writer.key(violated ? "violates" : "forced").text(forced.soname);
    }
    if (violated) exit_process(violation_status);
    must_stop_ = must_stop_ || (may_stop_ && is_mpi_library(object.soname()));
}

void LoadLog::add_fact(std::string_view key, std::uint64_t value) {
    LineWriter writer{file().c_str()};
    introduce(writer);
    writer.key(key).number(value);
}

void LoadLog::stop_if_asked() {
    if (!must_stop_) return;
    add_fact("stopped", 1);
    exit_process(0);
}

}  // namespace mpiprof
