package com.example.shop;

/** Tells the test what has happened. It uses standard error, so the application's log has only what Boot puts there. */
final class Events {
  private Events() {}

  static void tell(String event) {
    System.err.println("event " + event);
  }
}
