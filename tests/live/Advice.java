import org.quartz.*;

/**
 * Follows the advice on stuck triggers with real Quartz, on the JDBC URL in args[0]. Each further argument is an action and the
 * number of a trigger, such as "reset:3".
 */
public class Advice {
  static void follow(Scheduler scheduler, String action, String number) throws SchedulerException {
    TriggerKey key = new TriggerKey("report-" + number, "tenant-" + number);
    switch (action) {
      case "pause-group" -> scheduler.pauseTriggers(org.quartz.impl.matchers.GroupMatcher.triggerGroupEquals(key.getGroup()));
      case "reset" -> scheduler.resetTriggerFromErrorState(key);
      case "reschedule" -> scheduler.rescheduleJob(key, scheduler.getTrigger(key));
      case "unschedule" -> scheduler.unscheduleJob(key);
      case "schedule-another" -> scheduler.scheduleJob(TriggerBuilder.newTrigger().withIdentity("new-" + number, key.getGroup())
          .forJob(key.getName(), key.getGroup()).withSchedule(CronScheduleBuilder.cronSchedule("0 0 0 1 1 ?")).build());
      default -> throw new IllegalArgumentException(action);
    }
  }

  public static void main(String[] args) {
    try {
      Scheduler scheduler = Workload.node("advice", args[0]);
      for (int i = 1; i < args.length; i++) follow(scheduler, args[i].split(":")[0], args[i].split(":")[1]);
    } catch (Exception error) {
      error.printStackTrace();
      System.exit(1); // Quartz's threads would keep the JVM alive.
    }
    System.exit(0);
  }
}
