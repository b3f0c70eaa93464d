# As much as one job can leave for the server to fill in.
job "mesh" {
  update {
    canary = 1
  }
  reschedule {
    delay = "10s"
  }

  group "app" {
    scaling {
      min = 2
      max = 4
    }
    update {
      max_parallel = 2
    }
    volume "data" {
      type   = "host"
      source = "data"
    }
    network {
      mode = "bridge"
      port "admin" {}
    }
    service {
      name = "api"
      port = "9000"
      connect {
        sidecar_service {}
      }
    }
    service {
      name = "cache"
      port = "9001"
      connect {
        sidecar_service {}
        sidecar_task {
          resources {
            cpu = 50
          }
        }
      }
    }
    task "server" {
      driver      = "docker"
      kill_signal = "SIGINT"
      config {
        image      = "api:1"
        pids_limit = 100
      }
      template {
        data          = "text"
        destination   = "local/a"
        change_mode   = "signal"
        change_signal = "sigusr1"
      }
      resources {
        cores = 1
        device "gpu" {}
      }
    }
  }

  group "old" {
    task "legacy" {
      driver = "exec"
      service {
        provider = "nomad"
        port     = "http2"
        check {
          type     = "tcp"
          interval = "5s"
          timeout  = "1s"
        }
      }
      resources {
        network {
          port "http" {}
        }
      }
    }
    network {
      port "http2" {}
    }
  }
}
