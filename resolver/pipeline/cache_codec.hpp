// Packs the model into bytes and back: numbers in base 128, containers behind their sizes, and
// structs as cache_layout.hpp lists them.
#pragma once

#include <array>
#include <map>
#include <string>
#include <variant>

#include "resolver/bytes/cursor.hpp"
#include "resolver/pipeline/cache_layout.hpp"

namespace mpiprof {

template <class Type>
concept CachedNumber = std::integral<Type> || std::is_enum_v<Type>;

template <class First, class Second>
auto members(const std::pair<First, Second>& it) {
    return std::tie(it.first, it.second);
}

template <class First, class Second>
auto members(std::pair<First, Second>& it) {
    return std::tie(it.first, it.second);
}

class CacheWriter {
public:
    template <class Value>
    void put(const Value& value) {
        if constexpr (CachedNumber<Value>) {
            auto rest = static_cast<std::uint64_t>(value);
            for (; rest >= 0x80; rest >>= 7) bytes += static_cast<char>(rest | 0x80);
            bytes += static_cast<char>(rest);
        } else if constexpr (requires { value.begin(); }) {
            put(value.size());
            for (const auto& item : value) put(item);
        } else {
            std::apply([this](const auto&... member) { (this->put(member), ...); }, members(value));
        }
    }

    template <class Row>
    void put(const Id<Row>& id) {
        put(std::uint32_t{id.index + 1});  // none becomes 0
    }

    template <class Value>
    void put(const std::optional<Value>& value) {
        put(value.has_value());
        if (value) put(*value);
    }

    void put(const std::string& text) {
        put(text.size());
        bytes += text;
    }

    void put(const Position& position) {
        put(position.index());
        std::visit([this](auto address) { this->put(address); }, position);
    }

    void put(std::monostate /*none*/) { put(0); }

    std::string bytes;
};

/// Throws MalformedInput. Nothing is allocated ahead of the bytes that fill it.
class CacheReader {
public:
    explicit CacheReader(Bytes bytes) : cursor_{bytes} {}

    std::size_t position() const { return cursor_.position(); }

    template <class Value>
    Value take() {
        Value value{};
        get(value);
        return value;
    }

    template <class Value>
    void get(Value& value) {
        if constexpr (CachedNumber<Value>) {
            value = static_cast<Value>(cursor_.uleb128());
        } else {
            std::apply([this](auto&... member) { (this->get(member), ...); }, members(value));
        }
    }

    template <class Row>
    void get(Id<Row>& id) {
        id.index = take<std::uint32_t>() - 1;
    }

    template <class Value>
    void get(std::optional<Value>& value) {
        if (take<bool>()) value = take<Value>();
    }

    template <class Item>
    void get(std::vector<Item>& items) {
        for (auto count = take<std::uint64_t>(); count > 0; --count) get(items.emplace_back());
    }

    template <class Item>
    void get(ShortList<Item>& items) {
        for (auto count = take<std::uint64_t>(); count > 0; --count) items.push_back(take<Item>());
    }

    template <class Key, class Value>
    void get(std::map<Key, Value>& entries) {
        for (auto count = take<std::uint64_t>(); count > 0; --count)
            entries.insert(take<std::pair<Key, Value>>());
    }

    template <class Item, std::size_t size>
    void get(std::array<Item, size>& items) {
        if (take<std::size_t>() != size) throw MalformedInput{"an array has another size"};
        for (Item& item : items) get(item);
    }

    template <class Row, class Value>
    void get(Table<Row, Value>& table) {
        for (auto count = take<std::uint64_t>(); count > 0; --count) table.add(take<Value>());
    }

    void get(std::string& text) { text = as_text(cursor_.take(take<std::uint64_t>())); }

    void get(Position& position) {
        const auto kind = take<std::size_t>();
        const auto number = take<std::uint64_t>();
        for (const Position each :
             {Position{RuntimeAddress{number}}, {FileOffset{number}}, {ElfAddress{number}}}) {
            if (each.index() == kind) position = each;
        }
    }

private:
    Cursor cursor_;
};

}  // namespace mpiprof
