variable "count" {
  default = 3
}

job "api" {
  priority = 70

  constraint {
    attribute = "${meta.rack}"
    operator  = "!="
    value     = "c"
  }

  group "app" {
    count = var.count

    network {
      port "http" {
        static = 8080
      }
    }

    task "server" {
      driver = "exec"

      config {
        command = "api"
      }

      resources {
        cpu    = 500
        memory = 2048
      }
    }
  }
}
