#include "wrappers/inject/loads/load_log.hpp"

#include "wrappers/rundir/protocol.hpp"

namespace mpiprof {
namespace {

/// The path of an open file with all links resolved, as the kernel and the profilers show it.
/// It lasts until the next call: a thread that calls dlopen may have no room for it on its stack.
std::string_view resolved_path(const RawFile& file, std::string_view otherwise) {
    static std::array<char, PATH_MAX> bytes;
    if (!file.is_open()) return otherwise;
    FixedText<40> link;
    link.add("/proc/self/fd/").add_number(static_cast<std::uint64_t>(file.descriptor()));
    const long size = system_call(SYS_readlinkat, AT_FDCWD, link.c_str(), bytes.data(), bytes.size());
    return size > 0 ? std::string_view{bytes.data(), static_cast<std::size_t>(size)} : otherwise;
}

std::string_view program_path(const ProcessStart& start) {
    return resolved_path(RawFile{start.program(), O_PATH}, start.executed);
}

bool is_vdso(std::string_view name) {
    return name.starts_with("linux-vdso.so");
}

bool is_mpi_library(std::string_view soname) {
    return soname.starts_with("libmpi.") || soname.starts_with("libmpi_") || soname.starts_with("libmpich");
}

/// Behind a script, --no-run lets the script's own tools run: it would fail without its `dirname`.
bool is_scripts_tool(const ProcessStart& start) {
    std::string_view folder = program_path(start);
    const std::string_view name = file_name_of(folder);
    folder.remove_suffix(name.size());
    return starts_other_programs(name) || lists("/bin/ /sbin/ /usr/bin/ /usr/sbin/", " ", folder);
}

void write_segments(RecordWriter& writer, const ElfView& object) {
    writer.key("segments");
    for (const Elf64_Phdr& header : object.headers()) {
        if (header.p_type != PT_LOAD) continue;
        writer.hex(header.p_offset).hex(header.p_vaddr).hex(header.p_filesz);
        writer.text((header.p_flags & PF_X) != 0 ? "x" : "-");
    }
}

void write_needs(RecordWriter& writer, const ElfView& object) {
    writer.key("needs");
    for (const Elf64_Dyn& entry : object.dynamic()) {
        if (entry.d_tag == DT_NEEDED) writer.text(object.text_of(&entry));
    }
}

}  // namespace

void write_load(RecordWriter& writer, const ElfView& object, std::string_view name, const char* file) {
    const RawFile handle{is_vdso(name) ? "" : file, O_PATH};
    const struct stat status = handle.status();
    const auto build_id = object.build_id();
    writer.key("load").text(resolved_path(handle, is_vdso(name) ? "[vdso]" : file));
    writer.text(object.soname()).text(build_id.view()).hex(object.bias());
    writer.number(status.st_size).number(status.st_mtim.tv_sec * 1'000'000'000 + status.st_mtim.tv_nsec);
    writer.hex(build_id.view().empty() ? object.code_hash() : 0).text(name);
    writer.text(object.text_of(object.find_dynamic(DT_RPATH)))
        .text(object.text_of(object.find_dynamic(DT_RUNPATH)));
    write_segments(writer, object);
}

bool LoadLog::open(const ProcessStart& start, std::string_view source) {
    if (!rank_.open(start) || start.is_profilers_own()) return false;
    container_.open(rank_, start, program_path(start));
    start_ = start;
    source_ = source;
    forced_ = ForcedTable::read(start);
    const std::string_view stop = start.variable(stop_variable);
    may_stop_ = !stop.empty() && !container_.is_entering();
    must_stop_ = may_stop_ && (stop == stop_at_once || !is_scripts_tool(start));
    return true;
}

RecordWriter& LoadLog::begin_lines() {
    writer_.begin_loads(rank_);
    const long pid = system_call(SYS_getpid);
    if (pid == pid_) return writer_;
    writer_.key("image").text(program_path(start_)).text(source_);
    if (pid_ == 0) {
        writer_.text(start_.variable("LD_LIBRARY_PATH")).text(start_.variable("LD_PRELOAD"));
    } else {
        writer_.key("forked_from").number(pid_);
    }
    pid_ = pid;
    return writer_;
}

void LoadLog::add_while_entering(const ElfView& object, const char* name) {
    if (const ForcedEntry forced = forced_.with_soname(object.soname())) container_.note_forced(forced.path);
    if (object.soname() == "libc.so.6") container_.enter(start_, program_path(start_), name);
}

void LoadLog::add(const ElfView& object, const char* name, const SearchSeen& search) {
    if (container_.is_entering()) return add_while_entering(object, name);
    if (is_vdso(object.soname())) name = object.soname().data();  // CentOS 7's glibc gives it no name
    const bool is_program = *name == '\0';
    const ForcedEntry forced = is_program ? ForcedEntry{} : forced_.for_object(object, name);
    const bool violated = forced && !forced.is(object, name);
    const char* const path = is_program ? start_.program() : name;
    RecordWriter& writer = begin_lines();
    write_load(writer, object, name, path);
    if (!search.step.empty()) writer.key("found").text(search.step).text(search.requester);
    if (source_ == "recorder") write_needs(writer, object);
    if (forced) writer.key(violated ? "violates" : "forced").text(forced.soname);
    writer.save();
    if (violated) exit_process(violation_status);
    if (container_.is_inside() && !is_vdso(name)) {
        const RawFile contents{path, O_RDONLY};
        container_.offer(object, contents.descriptor(), resolved_path(contents, path));
    }
    must_stop_ = must_stop_ || (may_stop_ && is_mpi_library(object.soname()));
}

void LoadLog::add_fact(std::string_view key, std::uint64_t value) {
    if (!container_.is_entering()) begin_lines().key(key).number(static_cast<std::int64_t>(value)).save();
}

void LoadLog::stop_if_asked() {
    if (!must_stop_) return;
    add_fact("stopped", 1);
    exit_process(0);
}

}  // namespace mpiprof
