//! Keeps a handler off the network, and its children within reach.
//!
//! On Linux a seccomp filter does both, and every descendant inherits it. Elsewhere only the worker's
//! own script stands in the way. Either is a guard against accidents, not against hostile code.

#[cfg(target_os = "linux")]
pub(super) use linux::confine;
#[cfg(target_os = "linux")]
pub(crate) use linux::kernel_denies_network;

/// Whether the kernel here will deny a handler's sockets.
#[cfg(not(target_os = "linux"))]
pub(crate) fn kernel_denies_network() -> bool {
    false
}

#[cfg(not(target_os = "linux"))]
pub(super) fn confine(_command: &mut tokio::process::Command, _allow_network: bool) {}

#[cfg(target_os = "linux")]
mod linux {
    use std::sync::LazyLock;

    use seccompiler::{BpfProgram, SeccompAction, SeccompFilter};

    struct Filters {
        no_network: BpfProgram,
        /// Makes `setsid` and `setpgid` succeed without effect, so that ending the worker's process
        /// group also ends a child that asked to be detached.
        stay_in_group: BpfProgram,
    }

    /// The filters, where this kernel takes them. They are built before any fork.
    static FILTERS: LazyLock<Option<Filters>> = LazyLock::new(|| {
        let no_network = answering(&[libc::SYS_socket, libc::SYS_io_uring_setup], libc::EACCES)?;
        let stay_in_group = answering(&[libc::SYS_setsid, libc::SYS_setpgid], 0)?;
        // A filter binds only the thread that applies it, so a spare thread can try one out.
        let probe = stay_in_group.clone();
        let tried = std::thread::Builder::new().spawn(move || seccompiler::apply_filter(&probe).is_ok());
        tried.ok()?.join().ok()?.then_some(Filters { no_network, stay_in_group })
    });

    /// A filter under which the given system calls return `errno` and do nothing.
    fn answering(calls: &[libc::c_long], errno: i32) -> Option<BpfProgram> {
        #[allow(clippy::useless_conversion, reason = "`c_long` is narrower on 32-bit targets")]
        let rules = calls.iter().map(|&call| (i64::from(call), Vec::new())).collect();
        let architecture = std::env::consts::ARCH.try_into().ok()?;
        let filter =
            SeccompFilter::new(rules, SeccompAction::Allow, SeccompAction::Errno(errno.unsigned_abs()), architecture);
        filter.ok()?.try_into().ok()
    }

    /// Whether the kernel here will deny a handler's sockets.
    pub(crate) fn kernel_denies_network() -> bool {
        FILTERS.is_some()
    }

    #[allow(unsafe_code, reason = "the filter has to be applied between fork and exec")]
    pub(in crate::tool) fn confine(command: &mut tokio::process::Command, allow_network: bool) {
        let Some(filters) = FILTERS.as_ref() else { return };
        let apply = move || {
            let wanted = [Some(&filters.stay_in_group), Some(&filters.no_network).filter(|_| !allow_network)];
            wanted
                .into_iter()
                .flatten()
                .try_for_each(|filter| seccompiler::apply_filter(filter).map_err(|_| std::io::Error::last_os_error()))
        };
        // SAFETY: `apply` makes `prctl` and `seccomp` calls on programs that were built beforehand.
        // It takes no lock and does not allocate.
        unsafe { command.pre_exec(apply) };
    }
}
