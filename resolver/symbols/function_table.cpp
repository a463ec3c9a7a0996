#include "resolver/symbols/function_table.hpp"

#include "resolver/symbols/names.hpp"

namespace mpiprof {

FunctionId FunctionTable::physical(const CodePlace& place) {
    FunctionId& id = by_entry_[place.entry];
    if (!id)
        id = names_.functions.add(
            {function_name(place.whole_symbol), module_, place.entry, {}, 0, place.named_by});

    const Subprogram* const source = place.frames.back().function;
    Function& function = names_.functions[id];
    if (source != nullptr && !function.file) {
        // An assembler declares nothing, but knows the file of each line.
        const std::string_view path = source->declared.file;
        function.file = file(path.empty() ? place.frames.back().place.file : path);
        function.line = source->declared.line;
        function.named_by = place.named_by;
        by_declaration_.try_emplace(declaration_of(*source), id);
    }
    return id;
}

Frames FunctionTable::frames_of(const CodePlace& place) {
    const NamedBy named_by = place.named_by == NamedBy::code_match ? NamedBy::code_match : NamedBy::debuginfo;
    Frames frames;
    for (const SourceFrame& call : std::span{place.frames}.first(place.frames.size() - 1)) {
        if (!place.name_of(call).empty())
            frames.push_back(frame(inlined(*call.function, named_by), call.place));
    }
    frames.push_back(frame(physical(place), place.frames.back().place));
    return frames;
}

FunctionId FunctionTable::plain(std::string name, std::optional<ElfAddress> entry, NamedBy named_by,
                                SourcePlace start) {
    FunctionId& id = by_name_[{entry, name}];
    if (!id)
        id = names_.functions.add({std::move(name), module_, entry, file(start.file), start.line, named_by});
    return id;
}

FunctionTable::Declaration FunctionTable::declaration_of(const Subprogram& function) {
    // Units reach one header by different paths. A C++ name is unique without it.
    return {function.declared.line, function.name,
            function.name.starts_with("_Z") ? "" : function.declared.file};
}

SourceFileId FunctionTable::file(std::string_view path) {
    if (path.empty()) return {};
    if (path == last_file_.first) return last_file_.second;
    SourceFileId& id = files_[path];
    if (!id) id = names_.files.add({std::string{path}});
    last_file_ = {path, id};
    return id;
}

FunctionId FunctionTable::inlined(const Subprogram& function, NamedBy named_by) {
    FunctionId& id = by_declaration_[declaration_of(function)];
    if (!id) {
        id = names_.functions.add({function_name(function.name), module_, std::nullopt,
                                   file(function.declared.file), function.declared.line, named_by});
    }
    return id;
}

}  // namespace mpiprof
