// What a workspace's agent is started with, and the calls that it serves.
//
// A call is a stream that the daemon opens with a JSON object whose `call` is one of those below.
// Its other members are those of workspace/calls.cc. A path starts at the chat's directory, or with
// "/" at the volume. The agent ends each call with a result or a failure.
//
// With `anywhere`, a path may lead to any file of the workspace, and is absolute in the answer;
// with `expands` too, it may have "~" and variables. The doors built on api/provider use those.
//
//   configure   `user`, `environment`, `files` and limits, for all later calls
//   startup     runs the startup script, or with `skill` its entry point; or skips it
//   exec        starts a command. Takes stdin as data; with `stream`, sends its output as data.
//               With `terminal`, takes notes of the window's size too
//   commands, command, kill, follow, log   by a command's `id`
//   read        sends a note of the file's size, takes a note of the range, then sends data
//   write       takes data until the end
//   stat, list, mkdir, move, delete, replace, grep, forget_shell
//   chmod       sets `mode`, `owner` and `group`
//   usage       see guest/agent/usage.h
//   watch       sends notes of changes
//   resolve     gives a path's type, and its path without links. `read` can be held `within` one
//   dial        data both ways with a port
//   pack, unpack   send and take an archive; they need no `configure`
//   skills      removes those that are no longer wanted
//   accept      see container.h
#pragma once

#include <string_view>

namespace sandlot {

inline constexpr int kAgentProtocol = 1;
inline constexpr const char* kAgentName = "sandlot-agent";
inline constexpr std::string_view kVolumePath = "/workspace";

// `configure` writes its `files` here. It is in memory, so a full disk does not stop that.
inline constexpr std::string_view kAgentFilesPath = "/run/sandlot";

// In a ".list" file there, this stands for the image's Debian release. A ".pem" file gets the
// image's certificates too.
inline constexpr std::string_view kCodenameMark = "@CODENAME@";

// A skill is installed there, relative to the volume, as NAME@VERSION.
inline constexpr std::string_view kSkillsDirectory = "projects";
inline constexpr std::size_t kSkillVersionDigits = 12;

inline constexpr unsigned kWorkspaceOpenFiles = 16384;

inline constexpr int kChannelFd = 3;
// Of the commands' cgroups: two files of counters, then as many as there are to join them by.
inline constexpr int kMemoryEventsFd = 4;
inline constexpr int kProcessEventsFd = 5;
inline constexpr int kFirstJoinFd = 6;

}  // namespace sandlot
