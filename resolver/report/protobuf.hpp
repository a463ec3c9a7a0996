// Writes the two wire types of Protocol Buffers that profile.proto uses: integers and byte strings.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace mpiprof {

/// Fields are numbers, or enumerators that stand for them.
class ProtoMessage {
public:
    ProtoMessage& number(unsigned field, std::uint64_t value) {
        if (value == 0) return *this;  // the default
        append_varint(field << 3 | varint_type);
        append_varint(value);
        return *this;
    }

    ProtoMessage& text(unsigned field, std::string_view value) {
        append_varint(field << 3 | sized_type);
        append_varint(value.size());
        bytes_ += value;
        return *this;
    }

    ProtoMessage& message(unsigned field, const ProtoMessage& value) { return text(field, value.bytes_); }

    ProtoMessage& numbers(unsigned field, std::span<const std::uint64_t> values) {
        ProtoMessage packed;
        for (const std::uint64_t value : values) packed.append_varint(value);
        return message(field, packed);
    }

    std::string_view bytes() const { return bytes_; }

private:
    static constexpr unsigned varint_type = 0;
    static constexpr unsigned sized_type = 2;

    void append_varint(std::uint64_t value) {
        for (; value >= 0x80; value >>= 7) bytes_ += static_cast<char>(value | 0x80U);
        bytes_ += static_cast<char>(value);
    }

    std::string bytes_;
};

}  // namespace mpiprof
