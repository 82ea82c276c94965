// DuckDB's memory_limit covers its sorts, joins and groups, but not the strings and lists that an expression builds,
// and its C API takes no allocator. So the two that it uses are counted here: its jemalloc, which the linker sends
// through the __wrap_ functions, and operator new, which a program may replace.

#include <malloc.h>

#include <atomic>
#include <cstdint>
#include <cstdlib>
#include <new>

namespace {

// Smaller blocks are neither counted nor refused: there are many, and reporting a failure needs some.
constexpr size_t countedFrom = 1024;

std::atomic<int64_t> used{0}, allowed{0};

int64_t counted(size_t bytes) { return bytes < countedFrom ? 0 : int64_t(bytes); }

// With no database open, as in a worker of ingest, nothing is refused.
bool fits(size_t bytes) {
  if (bytes < countedFrom) return true;
  int64_t limit = allowed.load(std::memory_order_relaxed);
  return limit == 0 || (bytes <= size_t(limit) && used.load(std::memory_order_relaxed) + int64_t(bytes) <= limit);
}

void count(int64_t change) {
  if (change != 0) used.fetch_add(change, std::memory_order_relaxed);
}

}  // namespace

extern "C" {

void *__real_duckdb_je_malloc(size_t);
void *__real_duckdb_je_realloc(void *, size_t);
void __real_duckdb_je_free(void *);
size_t duckdb_je_malloc_usable_size(const void *);

void isotachAllow(int64_t bytes) { allowed += bytes; }

void *__wrap_duckdb_je_malloc(size_t bytes) {
  void *block = fits(bytes) ? __real_duckdb_je_malloc(bytes) : nullptr;
  count(counted(duckdb_je_malloc_usable_size(block)));
  return block;
}

void *__wrap_duckdb_je_realloc(void *old, size_t bytes) {
  size_t before = duckdb_je_malloc_usable_size(old);
  void *block = bytes <= before || fits(bytes - before) ? __real_duckdb_je_realloc(old, bytes) : nullptr;
  if (block != nullptr) count(counted(duckdb_je_malloc_usable_size(block)) - counted(before));
  return block;
}

void __wrap_duckdb_je_free(void *block) {
  count(-counted(duckdb_je_malloc_usable_size(block)));
  __real_duckdb_je_free(block);
}
}

void *operator new(size_t bytes) {
  void *block = fits(bytes) ? malloc(bytes == 0 ? 1 : bytes) : nullptr;
  if (block == nullptr) throw std::bad_alloc();
  count(counted(malloc_usable_size(block)));
  return block;
}

void operator delete(void *block) noexcept {
  count(-counted(malloc_usable_size(block)));
  free(block);
}

void operator delete(void *block, size_t) noexcept { operator delete(block); }
