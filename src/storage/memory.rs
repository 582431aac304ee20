//! How much memory this process can really use.

use std::path::Path;

/// What is assumed where the system does not say.
const ASSUMED_BYTES: u64 = 4 << 30;

/// The memory that is free or holds only cached files, within the limits of the process's control groups.
pub(crate) fn available_bytes() -> u64 {
    available_under(Path::new("/"))
}

/// The same, less what the process's own limits keep its heap from using.
pub(crate) fn available_heap_bytes() -> u64 {
    #[cfg(unix)]
    let limit = rustix::process::getrlimit(rustix::process::Resource::Data).current;
    #[cfg(not(unix))]
    let limit = None;
    available_bytes().min(limit.unwrap_or(u64::MAX))
}

fn available_under(root: &Path) -> u64 {
    let machine =
        field(&root.join("proc/meminfo"), "MemAvailable:").map_or(ASSUMED_BYTES, |kibibytes| kibibytes << 10);
    let groups = std::fs::read_to_string(root.join("proc/self/cgroup")).unwrap_or_default();
    let rooms = groups.lines().filter_map(|line| {
        let (controllers, group) = line.split_once(':')?.1.split_once(':')?;
        let (mount, limit, used) = match controllers {
            "" => ("sys/fs/cgroup", "memory.max", "anon"),
            "memory" => ("sys/fs/cgroup/memory", "memory.limit_in_bytes", "total_rss"),
            _ => return None,
        };
        // Any enclosing group may hold the limit. In a container, only the outermost may be visible.
        let folders =
            Path::new(group.trim_start_matches('/')).ancestors().map(|group| root.join(mount).join(group));
        let room = |folder: &Path| {
            let limit: u64 = std::fs::read_to_string(folder.join(limit)).ok()?.trim().parse().ok()?;
            Some(limit.saturating_sub(field(&folder.join("memory.stat"), used).unwrap_or(0)))
        };
        folders.filter_map(|folder| room(&folder)).min()
    });
    rooms.fold(machine, u64::min)
}

/// The number after `name` on a line of `file`.
fn field(file: &Path, name: &str) -> Option<u64> {
    std::fs::read_to_string(file).ok()?.lines().find_map(|line| {
        let mut words = line.split_whitespace();
        words.next().filter(|&word| word == name).and_then(|_| words.next()?.parse().ok())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn available_with(files: &[(&str, &str)]) -> u64 {
        let root = tempfile::tempdir().unwrap();
        for (name, text) in
            [("proc/meminfo", "MemTotal: 9000 kB\nMemAvailable: 8000 kB\n")].iter().chain(files)
        {
            let path = root.path().join(name);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, text).unwrap();
        }
        available_under(root.path())
    }

    #[test]
    fn the_tightest_limit_counts() {
        assert_eq!(available_with(&[]), 8000 << 10);
        let version_2 = [
            ("proc/self/cgroup", "0::/pod/app\n"),
            ("sys/fs/cgroup/pod/app/memory.max", "max\n"),
            ("sys/fs/cgroup/pod/memory.max", "5000\n"),
            ("sys/fs/cgroup/pod/memory.stat", "anon_thp 7\nanon 1000\nfile 3000\n"),
        ];
        assert_eq!(available_with(&version_2), 4000);
        let version_1 = [
            ("proc/self/cgroup", "5:cpu:/elsewhere\n4:memory:/not/visible\n"),
            ("sys/fs/cgroup/memory/memory.limit_in_bytes", "6000\n"),
        ];
        assert_eq!(available_with(&version_1), 6000);
    }
}
