package com.example.shop;

import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.SpringBootApplication;

/** One clustered Quartz node. It does what the lines of its input say, and stops when that closes. */
@SpringBootApplication
public class ShopApplication {
  public static void main(String[] args) {
    int status = 0;
    try (var context = SpringApplication.run(ShopApplication.class, args)) {
      context.getBean(Commands.class).obeyInput();
    } catch (Exception error) {
      error.printStackTrace();
      status = 1;
    }
    // A worker that hangs would keep the JVM alive.
    System.exit(status);
  }
}
