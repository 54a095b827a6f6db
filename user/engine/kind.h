#pragma once

enum engine_kind {
    KIND_AUTO,     /* bpf where it is proven to work without sudo, and landlock elsewhere */
    KIND_BPF,      /* BPF programs check everything, and root must load them */
    KIND_LANDLOCK, /* Landlock and a seccomp broker do, with no privilege */
};
