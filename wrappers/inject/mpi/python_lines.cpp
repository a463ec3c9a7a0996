#include "wrappers/inject/mpi/python_lines.hpp"

#include "wrappers/inject/mpi/ledger.hpp"
#include "wrappers/inject/runtime/interposed.hpp"

namespace mpiprof {

constinit CodeRange mpi4py_code;

namespace {

using PythonObject = void*;

/// The part of CPython's public interface that is needed. Version 3.9 has all but the last two.
struct PythonFunctions {
    int (*is_initialized)();
    void* (*first_interpreter)();
    void* (*next_interpreter)(void*);
    void* (*state_of_thread)();
    int (*take_lock)();
    void (*release_lock)(int);
    PythonObject (*pending_error)();
    void (*clear_error)();
    PythonObject (*current_frame)();
    PythonObject (*code_of)(PythonObject);
    int (*line_of)(PythonObject);
    PythonObject (*attribute)(PythonObject, const char*);
    const char* (*text_of)(PythonObject);
    void (*release)(PythonObject);
    int (*disable_collector)();
    int (*enable_collector)();
};

constinit PythonFunctions python{};
constinit std::int64_t least_time_to_place_ns = 0;

bool find_python_in(const LinkedObject& object) {
    const auto find = [&]<class Function>(Function*& function, std::string_view name) {
        function = reinterpret_cast<Function*>(object.definition(name));
        return function != nullptr;
    };
    if (!find(python.is_initialized, "Py_IsInitialized")) return false;
    find(python.disable_collector, "PyGC_Disable");
    find(python.enable_collector, "PyGC_Enable");
    return find(python.first_interpreter, "PyInterpreterState_Head") &&
           find(python.next_interpreter, "PyInterpreterState_Next") &&
           find(python.state_of_thread, "PyGILState_GetThisThreadState") &&
           find(python.take_lock, "PyGILState_Ensure") && find(python.release_lock, "PyGILState_Release") &&
           find(python.pending_error, "PyErr_Occurred") && find(python.clear_error, "PyErr_Clear") &&
           find(python.current_frame, "PyEval_GetFrame") && find(python.code_of, "PyFrame_GetCode") &&
           find(python.line_of, "PyFrame_GetLineNumber") &&
           find(python.attribute, "PyObject_GetAttrString") && find(python.text_of, "PyUnicode_AsUTF8") &&
           find(python.release, "Py_DecRef");
}

/// Of a text that is too long, the end. Returns a hash of it.
std::uint64_t copy_attribute(PythonObject object, const char* name, std::span<char> room) {
    PythonObject const value = python.attribute(object, name);
    const char* const characters = value != nullptr ? python.text_of(value) : nullptr;
    if (characters == nullptr) python.clear_error();
    std::string_view text = characters != nullptr ? characters : "";
    text.remove_prefix(text.size() - std::min(text.size(), room.size() - 1));
    std::ranges::copy(text, room.begin());
    std::uint64_t hash = 0;
    for (const char character : text) hash = hash * 131 + static_cast<unsigned char>(character);
    python.release(value);
    return hash;
}

/// Python makes an object for the frame, which must not start its collector: that would run the program's
/// code.
PythonObject frame_without_collecting() {
    const bool was_collecting = python.disable_collector != nullptr && python.disable_collector() != 0;
    PythonObject const frame = python.current_frame();
    if (was_collecting) python.enable_collector();
    return frame;
}

void add_to_current_line(std::int64_t ns) {
    PythonObject const frame = python.pending_error() == nullptr ? frame_without_collecting() : nullptr;
    if (frame == nullptr) return;
    ScriptLine found{.site = call_timer.site(), .line = python.line_of(frame)};
    PythonObject const code = python.code_of(frame);
    const std::uint64_t names =
        mix(copy_attribute(code, "co_filename", found.file), copy_attribute(code, "co_name", found.function));
    python.release(code);
    const std::uint64_t key = mix(mix(found.site, names), static_cast<std::uint64_t>(found.line));
    ScriptLine* line = ledger().script_lines.find(key);
    if (line == nullptr) line = ledger().script_lines.insert(key, found);
    if (line != nullptr) line->wall_ns += ns;
}

/// Python's lock cannot be taken while it shuts down, or for sure where it has several interpreters.
bool may_ask_python() {
    return python.is_initialized() != 0 && python.state_of_thread() != nullptr &&
           python.next_interpreter(python.first_interpreter()) == nullptr;
}

}  // namespace

void look_for_mpi4py(const dl_phdr_info& object) {
    if (object.dlpi_name == nullptr || std::strstr(object.dlpi_name, "/mpi4py/MPI.") == nullptr) return;
    bool has_python = false;
    for_each_object([&](const dl_phdr_info& other) {
        has_python = find_python_in(LinkedObject{other});
        return !has_python;
    });
    for (const Elf64_Phdr& header : std::span{object.dlpi_phdr, object.dlpi_phnum}) {
        if (has_python && header.p_type == PT_LOAD && (header.p_flags & PF_X) != 0)
            mpi4py_code = {object.dlpi_addr + header.p_vaddr, header.p_memsz};
    }
}

/// mpi4py has let go of Python's lock for the call, and is about to take it again itself.
[[gnu::noinline]] void note_python_line() {
    constexpr std::int64_t time_for_each_cost = 100;
    MpiTally& tally = call_timer.tally();
    const std::int64_t ns = tally.wall_ns - tally.placed_ns;
    if (!call_timer.is_main_thread() || mpi_block == nullptr || ns <= least_time_to_place_ns ||
        !may_ask_python())
        return;
    const KeptErrno kept;
    const std::int64_t start_ns = quick_clock_ns(CLOCK_MONOTONIC);
    const int lock = python.take_lock();
    add_to_current_line(ns);
    python.release_lock(lock);
    tally.placed_ns += ns;
    // One look that was interrupted must not keep away the next ones.
    const std::int64_t fair_ns = time_for_each_cost * (quick_clock_ns(CLOCK_MONOTONIC) - start_ns);
    least_time_to_place_ns = std::min(fair_ns, 4 * least_time_to_place_ns + 100'000);
}

}  // namespace mpiprof
