#pragma once

enum engine_kind {
    KIND_AUTO,     /* bpf where BPF-LSM is proven to work, and landlock elsewhere */
    KIND_BPF,      /* BPF programs check everything */
    KIND_LANDLOCK, /* they check only the network, and attach to no hook of the whole machine */
};
