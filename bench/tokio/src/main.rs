//! Tokio's side of the benchmarks. Each workload matches the one of the same name in ../../weft.

use std::future::Future;
use std::pin::Pin;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::Arc;
use std::time::{Duration, Instant};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpSocket;
use tokio::sync::{mpsc, Mutex, Semaphore};

static TOTAL: AtomicU64 = AtomicU64::new(0);

fn sum_below(n: u64) -> u64 {
    n * (n - 1) / 2
}

fn ns_each(start: Instant, count: u64) -> f64 {
    start.elapsed().as_nanos() as f64 / count as f64
}

fn cpu_ns() -> f64 {
    let mut now = libc::timespec {
        tv_sec: 0,
        tv_nsec: 0,
    };
    // SAFETY: the pointer is to a live timespec.
    unsafe { libc::clock_gettime(libc::CLOCK_PROCESS_CPUTIME_ID, &mut now) };
    now.tv_sec as f64 * 1e9 + now.tv_nsec as f64
}

/// Runs body(0) to body(count - 1) as tasks, and awaits them.
async fn together<F>(count: u64, body: impl Fn(u64) -> F)
where
    F: Future<Output = ()> + Send + 'static,
{
    let tasks: Vec<_> = (0..count).map(|i| tokio::spawn(body(i))).collect();
    for task in tasks {
        task.await.unwrap();
    }
}

async fn spawn() -> f64 {
    let start = Instant::now();
    for _ in 0..2000 {
        together(1000, |_| async {
            TOTAL.fetch_add(1, Relaxed);
        })
        .await;
    }
    assert_eq!(TOTAL.load(Relaxed), 2_000_000);
    ns_each(start, 2_000_000)
}

async fn yields() -> f64 {
    let start = Instant::now();
    together(100, |_| async {
        for _ in 0..50_000 {
            tokio::task::yield_now().await;
        }
        TOTAL.fetch_add(50_000, Relaxed);
    })
    .await;
    assert_eq!(TOTAL.load(Relaxed), 5_000_000);
    ns_each(start, 5_000_000)
}

/// Tokio has no unbuffered channel, so these hold one item.
async fn pingpong() -> f64 {
    const TRIPS: u64 = 2_000_000;
    let (ping, mut pings) = mpsc::channel::<u64>(1);
    let (pong, mut pongs) = mpsc::channel(1);
    let start = Instant::now();
    tokio::spawn(async move {
        while let Some(value) = pings.recv().await {
            pong.send(value + 1).await.unwrap();
        }
    });
    let mut value = 0;
    for _ in 0..TRIPS {
        ping.send(value).await.unwrap();
        value = pongs.recv().await.unwrap();
    }
    assert_eq!(value, TRIPS);
    ns_each(start, TRIPS)
}

async fn select() -> f64 {
    const ITEMS: u64 = 2_000_000;
    let start = Instant::now();
    let [mut a, mut b, mut c, mut d] = [(); 4].map(|_| {
        let (sender, receiver) = mpsc::channel(16);
        tokio::spawn(async move {
            for i in 0..ITEMS / 4 {
                sender.send(i).await.unwrap();
            }
        });
        receiver
    });
    let mut sum = 0;
    for _ in 0..ITEMS {
        sum += tokio::select! {
            Some(item) = a.recv() => item,
            Some(item) = b.recv() => item,
            Some(item) = c.recv() => item,
            Some(item) = d.recv() => item,
        };
    }
    assert_eq!(sum, 4 * sum_below(ITEMS / 4));
    ns_each(start, ITEMS)
}

async fn mutex() -> f64 {
    let count = Arc::new(Mutex::new(0u64));
    let start = Instant::now();
    together(100, |_| {
        let count = count.clone();
        async move {
            for _ in 0..100_000 {
                *count.lock().await += 1;
            }
        }
    })
    .await;
    assert_eq!(*count.lock().await, 10_000_000);
    ns_each(start, 10_000_000)
}

fn tree(first: u64, size: u64) -> Pin<Box<dyn Future<Output = u64> + Send>> {
    Box::pin(async move {
        if size == 1 {
            return first;
        }
        let children: Vec<_> = (0..10)
            .map(|i| tokio::spawn(tree(first + i * (size / 10), size / 10)))
            .collect();
        let mut sum = 0;
        for child in children {
            sum += child.await.unwrap();
        }
        sum
    })
}

async fn skynet() -> f64 {
    let start = Instant::now();
    assert_eq!(tree(0, 1_000_000).await, sum_below(1_000_000));
    ns_each(start, 1_111_111)
}

async fn timers() -> f64 {
    let start = cpu_ns();
    together(100_000, |i| async move {
        for j in 0..10 {
            tokio::time::sleep(Duration::from_millis(1 + (i + j) % 10)).await;
        }
        TOTAL.fetch_add(10, Relaxed);
    })
    .await;
    assert_eq!(TOTAL.load(Relaxed), 1_000_000);
    (cpu_ns() - start) / 1e6
}

async fn sleep() -> f64 {
    let length = Duration::from_micros(100);
    let mut late = Vec::new();
    let begin = Instant::now();
    while late.len() < 1000 && begin.elapsed() < Duration::from_secs(1) {
        let start = Instant::now();
        tokio::time::sleep(length).await;
        late.push(start.elapsed() - length);
    }
    late.sort();
    late[(late.len() * 95 + 99) / 100 - 1].as_secs_f64() * 1e6
}

async fn blocking() -> f64 {
    let start = Instant::now();
    together(200, |_| async {
        for _ in 0..20 {
            tokio::task::spawn_blocking(|| std::thread::sleep(Duration::from_millis(1)))
                .await
                .unwrap();
            TOTAL.fetch_add(1, Relaxed);
        }
    })
    .await;
    assert_eq!(TOTAL.load(Relaxed), 4000);
    start.elapsed().as_secs_f64() * 1e3
}

/// Returns the resident set plus the page tables, in bytes.
fn memory() -> f64 {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    status
        .lines()
        .filter(|line| line.starts_with("VmRSS:") || line.starts_with("VmPTE:"))
        .filter_map(|line| line.split_whitespace().nth(1)?.parse::<f64>().ok())
        .sum::<f64>()
        * 1024.0
}

/// Tokio's channels have one receiver each, so the tasks wait on a semaphore.
async fn parked() -> f64 {
    const TASKS: u64 = 1_000_000;
    let gate = Arc::new(Semaphore::new(0));
    let before = memory();
    for _ in 0..TASKS {
        let gate = gate.clone();
        tokio::spawn(async move {
            TOTAL.fetch_add(1, Relaxed);
            let _ = gate.acquire().await;
        });
    }
    while TOTAL.load(Relaxed) < TASKS {
        tokio::time::sleep(Duration::from_millis(1)).await;
    }
    assert_eq!(Arc::strong_count(&gate) as u64, TASKS + 1);
    (memory() - before) / TASKS as f64
}

async fn serve(buffer_size: usize) -> ! {
    let address = std::env::args().nth(2).expect("an address");
    let socket = TcpSocket::new_v4().unwrap();
    socket.set_reuseaddr(true).unwrap();
    socket.bind(address.parse().unwrap()).unwrap();
    let listener = socket.listen(65535).unwrap();
    loop {
        let (mut stream, _) = listener.accept().await.unwrap();
        tokio::spawn(async move {
            let _ = stream.set_nodelay(true);
            let mut buffer = vec![0; buffer_size];
            while let Ok(count @ 1..) = stream.read(&mut buffer).await {
                if stream.write_all(&buffer[..count]).await.is_err() {
                    break;
                }
            }
        });
    }
}

async fn run(name: String) {
    let (value, unit) = match name.as_str() {
        "spawn" => (spawn().await, "ns/task"),
        "yield" => (yields().await, "ns/yield"),
        "pingpong" => (pingpong().await, "ns/trip"),
        "select" => (select().await, "ns/item"),
        "mutex" => (mutex().await, "ns/lock"),
        "skynet" => (skynet().await, "ns/task"),
        "timers" => (timers().await, "ns/sleep"),
        "sleep" => (sleep().await, "us"),
        "blocking" => (blocking().await, "ms"),
        "parked" => (parked().await, "bytes/task"),
        "serve-echo" => serve(2048).await,
        "serve-bulk" => serve(64 << 10).await,
        _ => panic!("there is no workload {name:?}"),
    };
    println!("{name} {value:.2} {unit}");
}

#[tokio::main]
async fn main() {
    let name = std::env::args().nth(1).expect("a workload's name");
    // The main future runs outside the pool, where each wake-up would cross threads.
    tokio::spawn(run(name)).await.unwrap();
}
