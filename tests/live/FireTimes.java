import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.util.Date;
import java.util.StringJoiner;
import java.util.TimeZone;
import org.quartz.CronExpression;

/** For each line of an expression, a zone, a start, an end and a count, prints the fire times that Quartz gives in between. */
public class FireTimes {
  public static void main(String[] args) throws Exception {
    BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
    StringBuilder output = new StringBuilder();
    for (String line = input.readLine(); line != null; line = input.readLine()) {
      String[] fields = line.split("\t");
      CronExpression cron = new CronExpression(fields[0]);
      cron.setTimeZone(TimeZone.getTimeZone(fields[1]));
      StringJoiner times = new StringJoiner(", ", "[", "]\n");
      Date time = new Date(Long.parseLong(fields[2]));
      for (int left = Integer.parseInt(fields[4]); left > 0; left--) {
        time = cron.getTimeAfter(time);
        if (time == null || time.getTime() >= Long.parseLong(fields[3])) break;
        times.add(String.valueOf(time.getTime()));
      }
      output.append(times);
    }
    System.out.print(output);
  }
}
