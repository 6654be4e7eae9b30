#if defined(_WIN32)

#include <fcntl.h>
#include <io.h>
#include <sys/stat.h>
#include <windows.h>

#include <algorithm>
#include <cerrno>
#include <string>
#include <utility>

#include "host/system.hpp"

namespace tdq::detail {
namespace {

// Empty if the path is not UTF-8, so that no call finds it.
std::wstring wide(const char* path) {
  std::wstring text(std::char_traits<char>::length(path) + 1, L'\0');
  MultiByteToWideChar(CP_UTF8, MB_ERR_INVALID_CHARS, path, -1, text.data(),
                      static_cast<int>(text.size()));
  return text;
}

int last_error() {
  switch (GetLastError()) {
    case ERROR_FILE_NOT_FOUND:
    case ERROR_PATH_NOT_FOUND: return ENOENT;
    case ERROR_ACCESS_DENIED:
    case ERROR_SHARING_VIOLATION: return EACCES;
    case ERROR_ALREADY_EXISTS:
    case ERROR_FILE_EXISTS: return EEXIST;
    case ERROR_DISK_FULL: return ENOSPC;
    case ERROR_NOT_ENOUGH_MEMORY:
    case ERROR_COMMITMENT_LIMIT: return ENOMEM;
    case ERROR_INVALID_PARAMETER: return EINVAL;
    default: return EIO;
  }
}

bool has_attribute(const char* path, DWORD attribute) {
  const DWORD attributes = GetFileAttributesW(wide(path).c_str());
  return attributes != INVALID_FILE_ATTRIBUTES && (attributes & attribute) != 0;
}

HANDLE handle_of(int descriptor) { return reinterpret_cast<HANDLE>(_get_osfhandle(descriptor)); }

}  // namespace

int Descriptor::open(const char* path, std::uint64_t& bytes) {
  if (has_attribute(path, FILE_ATTRIBUTE_DIRECTORY)) return EISDIR;
  value_ = _wopen(wide(path).c_str(), _O_RDONLY | _O_BINARY | _O_NOINHERIT);
  struct _stat64 facts = {};
  if (value_ < 0 || _fstat64(value_, &facts) != 0) return errno;
  if (!S_ISREG(facts.st_mode)) return ESPIPE;
  bytes = static_cast<std::uint64_t>(facts.st_size);
  return 0;
}

int Descriptor::create(const char* path, bool read_only) {
  if (is_link(path)) return EEXIST;  // Windows would create what it leads to
  value_ = _wopen(wide(path).c_str(), _O_RDWR | _O_CREAT | _O_EXCL | _O_BINARY | _O_NOINHERIT,
                  _S_IREAD | (read_only ? 0 : _S_IWRITE));
  return value_ < 0 ? errno : 0;
}

int Descriptor::close() { return value_ < 0 || _close(std::exchange(value_, -1)) == 0 ? 0 : errno; }

int Descriptor::write(ConstBuffer contents) const {
  constexpr std::size_t kLargestWrite = std::size_t{1} << 24;
  for (std::size_t done = 0; done < contents.bytes;) {
    DWORD written = 0;
    if (!WriteFile(handle_of(value_), static_cast<const char*>(contents.data) + done,
                   static_cast<DWORD>(std::min(contents.bytes - done, kLargestWrite)), &written,
                   nullptr))
      return last_error();
    done += written;
  }
  return 0;
}

void Descriptor::expect(std::size_t /*bytes*/, std::uint64_t /*offset*/) const {}

int Descriptor::reserve(std::size_t bytes) const {
  LARGE_INTEGER end;
  end.QuadPart = static_cast<LONGLONG>(bytes);
  const HANDLE file = handle_of(value_);
  return SetFilePointerEx(file, end, nullptr, FILE_BEGIN) && SetEndOfFile(file) ? 0 : last_error();
}

int Descriptor::map(std::size_t bytes, bool writable, void*& data) const {
  const HANDLE section = CreateFileMappingW(
      handle_of(value_), nullptr, writable ? PAGE_READWRITE : PAGE_READONLY, 0, 0, nullptr);
  if (section == nullptr) return last_error();
  data = MapViewOfFile(section, writable ? FILE_MAP_WRITE : FILE_MAP_READ, 0, 0, bytes);
  const int error = data != nullptr ? 0 : last_error();
  CloseHandle(section);
  return error;
}

void* map_memory(std::size_t bytes) {
  ULARGE_INTEGER size;
  size.QuadPart = bytes;
  const HANDLE section = CreateFileMappingW(INVALID_HANDLE_VALUE, nullptr, PAGE_READWRITE,
                                            size.HighPart, size.LowPart, nullptr);
  if (section == nullptr) return nullptr;
  void* const data = MapViewOfFile(section, FILE_MAP_WRITE, 0, 0, bytes);
  CloseHandle(section);
  return data;
}

void unmap(Buffer mapping) { UnmapViewOfFile(mapping.data); }

// Unlocking pages that are not locked takes them out of the working set.
void release_pages(Buffer mapping) { VirtualUnlock(mapping.data, mapping.bytes); }

int make_link(const char* existing, const char* path) {
  return CreateHardLinkW(wide(path).c_str(), wide(existing).c_str(), nullptr) ? 0 : last_error();
}

int remove_file(const char* path) {
  const std::wstring name = wide(path);
  if (has_attribute(path, FILE_ATTRIBUTE_READONLY))
    SetFileAttributesW(name.c_str(), FILE_ATTRIBUTE_NORMAL);
  return DeleteFileW(name.c_str()) ? 0 : last_error();
}

bool is_link(const char* path) {
  WIN32_FIND_DATAW found;
  const HANDLE search = FindFirstFileW(wide(path).c_str(), &found);
  if (search == INVALID_HANDLE_VALUE) return false;
  FindClose(search);
  // The files of a folder that is synced to a cloud are reparse points too, but name no other.
  return (found.dwFileAttributes & FILE_ATTRIBUTE_REPARSE_POINT) != 0 &&
         IsReparseTagNameSurrogate(found.dwReserved0);
}

}  // namespace tdq::detail

#endif
