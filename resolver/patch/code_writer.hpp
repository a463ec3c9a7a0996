// Collects the new code of a patch, with its references to itself and to the patched module.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "resolver/bytes/cursor.hpp"
#include "resolver/model/address.hpp"
#include "wrappers/rundir/patch_plan.hpp"

namespace mpiprof {

class CodeWriter {
public:
    /// A place in the new code, which may be named before it is reached.
    enum class Label : std::size_t {};

    explicit CodeWriter(const CodeHead& head) { add_plain(head); }

    std::size_t size() const { return code_.size(); }

    Label new_label();
    void place(Label label) { labels_[static_cast<std::size_t>(label)] = static_cast<std::int64_t>(size()); }

    /// For a fixed place, counted from the CodeHead. A loop's data lies before that.
    Label label_at(std::int64_t offset);

    void add(std::string_view bytes) { code_ += bytes; }
    void add(Bytes bytes) { add(as_text(bytes)); }
    void add(std::initializer_list<std::uint8_t> bytes) { code_.append(bytes.begin(), bytes.end()); }

    template <class Plain>
    void add_plain(const Plain& value) {
        code_.append(reinterpret_cast<const char*>(&value), sizeof value);
    }

    template <class Plain>
    void overwrite(std::size_t offset, const Plain& value) {
        code_.replace(offset, sizeof value, reinterpret_cast<const char*>(&value), sizeof value);
    }

    void pad_to(std::size_t multiple, char byte) {
        code_.append((multiple - size() % multiple) % multiple, byte);
    }

    /// Eight bytes that hold a run-time address.
    void add_address(ElfAddress target);

    /// AArch64's b.
    void add_branch(ElfAddress target);

    // For x86-64: these bytes, and then a distance of 32 bits that ends the instruction.
    void add_relative(std::initializer_list<std::uint8_t> opcode, Label target);
    void add_relative(std::initializer_list<std::uint8_t> opcode, ElfAddress target);

    /// An x86-64 instruction that is no branch. If it addresses memory relative to itself, that is aimed
    /// anew.
    void add_aimed(Bytes instruction, Label target);
    void add_aimed(Bytes instruction, ElfAddress target);

    /// `original` are the bytes at `address` that `replacement` is to overwrite.
    Patch finish(ElfAddress address, Bytes original, std::string replacement) &&;

private:
    struct Reference {
        std::size_t field;
        std::size_t end;
        Label target;
    };

    void add_fixup(Fixup::Kind kind, std::size_t field, ElfAddress target);

    std::string code_;
    std::vector<std::int64_t> labels_;
    std::vector<Reference> references_;
    std::vector<Fixup> fixups_;
};

}  // namespace mpiprof
