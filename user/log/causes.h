/* The log's `reason` for refusals that no rule explains. Both engines give the same words. */
#pragma once

#define CAUSE_TEXT_UNREACHABLE "no stable path leads to it"
#define CAUSE_TEXT_KERNEL_FILES "it is an interface of the kernel"
#define CAUSE_TEXT_OUTSIDE_PROCESS "it belongs to a process outside the sandbox"
#define CAUSE_TEXT_NEVER "no rule allows this kind of change"
#define CAUSE_TEXT_MOVE "the rules for what is in it differ at the new place"
#define CAUSE_TEXT_PROCESS "it is a process outside the sandbox"
#define CAUSE_TEXT_NO_LISTENER "nothing listens there"
#define CAUSE_TEXT_SOCKET_KIND "only TCP, UDP, unix and routing sockets are allowed"
#define CAUSE_TEXT_OUTSIDE_PORT "a program outside the sandbox has it"
#define CAUSE_TEXT_IP_OPTIONS "options can route it through another host"
