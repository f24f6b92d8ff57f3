package com.example.shop;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.util.concurrent.atomic.AtomicInteger;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import org.springframework.stereotype.Component;

/** A remote call with no timeout. Its other end is a socket of this process, which answers only when it is told to. */
@Component
class PaymentGateway {
  private static final Logger LOG = LoggerFactory.getLogger(PaymentGateway.class);

  private final ServerSocket remote = new ServerSocket(0, 0, InetAddress.getLoopbackAddress());
  private final AtomicInteger unanswered = new AtomicInteger();

  PaymentGateway() throws IOException {}

  void charge() {
    LOG.info("Charging the card of canary@example.org");
    try (Socket socket = new Socket(remote.getInetAddress(), remote.getLocalPort())) {
      unanswered.incrementAndGet();
      Events.tell("calling");
      socket.getInputStream().read();
    } catch (IOException error) {
      throw new UncheckedIOException(error);
    }
  }

  void answerCalls() throws IOException {
    for (int calls = unanswered.getAndSet(0); calls > 0; calls--) {
      remote.accept().close();
    }
  }
}
